# The readers of weights need no LibTorch, unlike the rest of their layer.
set(features ${PROJECT_SOURCE_DIR}/src/features)
add_library(fuzz_targets STATIC image_targets.cpp text_targets.cpp weight_targets.cpp
  ../images/array_samples.cpp ../images/samples.cpp ../support/weights.cpp
  ${features}/legacy_torch.cpp ${features}/pickle.cpp ${features}/safetensors.cpp)
target_include_directories(fuzz_targets PUBLIC ..)
target_link_libraries(fuzz_targets PUBLIC shape::images shape::process
  PRIVATE HighFive::HighFive JPEG::JPEG LibArchive::LibArchive PNG::PNG
    nlohmann_json::nlohmann_json)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_executable(test_fuzz mutation_test.cpp text_limits_test.cpp)
target_link_libraries(test_fuzz PRIVATE fuzz_targets GTest::gmock GTest::gtest_main)
shape_register_test(fuzz)

# Only clang can link this; scripts/fuzz.sh builds and runs it.
add_executable(fuzzer EXCLUDE_FROM_ALL libfuzzer_entry.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
# Tracing the search for a misspelt key's nearest would take most of its time.
set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/base/error.cpp TARGET_DIRECTORY shape_base
  PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=fuzzer-no-link>)
