add_custom_target(drivers)

# shape_driver(NAME LIBRARIES...) builds NAME_driver.cpp, SHAPE's side of a benchmark.
function(shape_driver name)
  add_executable(${name}_driver EXCLUDE_FROM_ALL ${name}_driver.cpp)
  target_link_libraries(${name}_driver PRIVATE ${ARGN} nlohmann_json::nlohmann_json)
  set_target_properties(${name}_driver PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(drivers ${name}_driver)
endfunction()

shape_driver(load shape::images)
shape_driver(regret shape::bayes)
shape_driver(suggest shape::bayes shape::search)
shape_driver(thrift shape::search)

if(NOT SHAPE_COMPUTE)
  return()
endif()

add_library(bench_driver STATIC EXCLUDE_FROM_ALL driver.cpp)
target_link_libraries(bench_driver PUBLIC shape::data nlohmann_json::nlohmann_json)
shape_driver(network bench_driver shape::sample shape::train)
shape_driver(qualify bench_driver shape::measure shape::store shape::train test_weights)
target_include_directories(qualify_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)

# The programs of `make gpu-package`: scripts/gpu-package.sh reads their paths from this file.
set(packaged shape shape_mpi network_driver qualify_driver
  test_ops test_nets test_data test_train test_sample test_spectrum test_measure test_features)
add_custom_target(gpu_package DEPENDS ${packaged})
list(TRANSFORM packaged REPLACE "(.+)" "$<PATH:RELATIVE_PATH,$<TARGET_FILE:\\1>,${PROJECT_BINARY_DIR}>\n")
string(JOIN "" packaged ${packaged})
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/gpu-package-programs.txt CONTENT "${packaged}")
