add_library(shape_options INTERFACE)
target_include_directories(shape_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(shape_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno -fopenmp-simd>
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${SHAPE_WERROR}>>:-Werror>)

# shape_layer(NAME [PUBLIC ...] [PRIVATE ...]): the folder src/NAME as the library shape::NAME.
function(shape_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  add_library(shape_${name} STATIC ${sources})
  add_library(shape::${name} ALIAS shape_${name})
  target_link_libraries(shape_${name} PUBLIC shape_options ${ARGN})
endfunction()

# shape_embed_presets(LIBRARY FOLDER): the name and text of each TOML file, for base/spec.cpp.
function(shape_embed_presets library folder)
  file(GLOB presets CONFIGURE_DEPENDS ${folder}/*.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${presets})
  foreach(preset ${presets})
    cmake_path(GET preset STEM name)
    file(READ ${preset} text)
    string(APPEND rows "{\"${name}\", R\"toml(${text})toml\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT embedded/presets.inc CONTENT "@rows@" @ONLY)
  target_include_directories(${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

# shape_register_test(NAME): the program test_NAME as a CTest test, and part of `test_suites`.
function(shape_register_test name)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1500)
  add_dependencies(test_suites test_${name})
endfunction()
add_custom_target(test_suites)

# shape_test(NAME LIBRARY...): the folder tests/NAME as the program test_NAME.
function(shape_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  shape_register_test(${name})
endfunction()

# shape_probe(NAME LIBRARY...): tests/parity/NAME_probe.cpp, which answers the parity tests.
function(shape_probe name)
  add_executable(${name}_probe EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/parity/${name}_probe.cpp)
  target_link_libraries(${name}_probe PRIVATE ${ARGN} nlohmann_json::nlohmann_json)
  set_target_properties(${name}_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(probes ${name}_probe)
endfunction()
add_custom_target(probes)
