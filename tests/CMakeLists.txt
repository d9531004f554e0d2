shape_test(base shape::base)
shape_test(process shape::process)
shape_test(bayes shape::bayes)
shape_test(stats shape::stats)
shape_test(search shape::search)
shape_test(images shape::images JPEG::JPEG LibArchive::LibArchive PNG::PNG)
shape_test(store shape::store HighFive::HighFive)
shape_probe(bayes shape::bayes)

if(NOT SHAPE_COMPUTE)
  return()
endif()

add_library(test_devices STATIC support/devices.cpp)
target_include_directories(test_devices PRIVATE .)
target_link_libraries(test_devices PUBLIC shape::data)

foreach(layer ops nets data train sample spectrum measure)
  shape_test(${layer} shape::${layer} test_devices)
endforeach()
shape_probe(model shape::measure shape::train)

add_library(test_weights STATIC support/weights.cpp)
target_include_directories(test_weights PRIVATE .)
target_link_libraries(test_weights PRIVATE shape::base nlohmann_json::nlohmann_json)
shape_test(features shape::features test_devices test_weights)
shape_probe(features shape::features test_weights)
target_include_directories(features_probe PRIVATE .)

add_library(no_locks MODULE support/no_locks.cpp)
foreach(suite programs cluster)
  shape_test(${suite} shape::store test_weights nlohmann_json::nlohmann_json)
  add_dependencies(test_${suite} shape shape_mpi no_locks)
  target_compile_definitions(test_${suite} PRIVATE SHAPE_NO_LOCKS="$<TARGET_FILE:no_locks>"
    SHAPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SHAPE_BUILD_DIR="${PROJECT_BINARY_DIR}")
endforeach()
# It needs root and SLURM, so `make test-cluster` runs it.
set_tests_properties(cluster PROPERTIES DISABLED ON)
