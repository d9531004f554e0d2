# A layer may use only the layers above it. docs/design.md says what each one is for.
shape_layer(base fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
shape_embed_presets(shape_base ${PROJECT_SOURCE_DIR}/configs/methods)
shape_layer(process shape::base PRIVATE boost_headers)
shape_layer(bayes shape::base Eigen3::Eigen PRIVATE boost_headers)
target_compile_options(shape_bayes PUBLIC ${SHAPE_SIMD})  # for all who share its Eigen types
shape_layer(stats shape::base)
shape_layer(search shape::process shape::stats PRIVATE shape::bayes)
shape_layer(images shape::base
  PRIVATE CURL::libcurl exif HighFive::HighFive JPEG::JPEG LibArchive::LibArchive
    nlohmann_json::nlohmann_json OpenSSL::Crypto PNG::PNG ZLIB::ZLIB)
shape_layer(store shape::images shape::search PRIVATE HighFive::HighFive)
shape_layer(plan shape::store)
shape_layer(report shape::store PRIVATE nlohmann_json::nlohmann_json)
shape_layer(page shape::report PRIVATE shape::bayes nlohmann_json::nlohmann_json OpenSSL::Crypto)
shape_layer(experiment shape::page shape::plan PRIVATE nlohmann_json::nlohmann_json)
shape_layer(exchange shape::plan PRIVATE nlohmann_json::nlohmann_json)
# This reader needs no LibTorch, unlike the rest of its layer.
target_sources(shape_exchange PRIVATE features/safetensors.cpp)

if(NOT SHAPE_COMPUTE)
  return()
endif()

add_library(shape_host_kernels STATIC
  kernels/host/kernels.cpp kernels/host/pointwise.cpp kernels/host/winograd.cpp)
target_link_libraries(shape_host_kernels PRIVATE shape_options -fopenmp)
target_compile_options(shape_host_kernels PRIVATE -fopenmp -O3 -ffp-contract=fast -Wno-psabi ${SHAPE_SIMD})

shape_layer(device shape::process shape_torch PRIVATE shape_host_kernels)
if(SHAPE_CUDA)
  add_library(shape_kernels STATIC kernels/kernels.cu)
  target_link_libraries(shape_kernels PRIVATE shape_options cuda::cudart)
  set_target_properties(shape_kernels PROPERTIES CUDA_STANDARD 20)
  # A library of its own, so that the rest of the layer compiles alike with and without CUDA.
  file(GLOB cuda_sources CONFIGURE_DEPENDS device/cuda/*.cpp)
  add_library(shape_gpu STATIC ${cuda_sources})
  target_link_libraries(shape_gpu PRIVATE shape::device shape_kernels shape_torch_cuda cuda::nccl)
  string(REGEX REPLACE "^([0-9]+)\\.([0-9]+).*" "1000*\\1+10*\\2" cuda_version ${CMAKE_CUDA_COMPILER_VERSION})
  math(EXPR cuda_version ${cuda_version})
  list(JOIN CMAKE_CUDA_ARCHITECTURES "," cuda_architectures)
  set_source_files_properties(device/cuda/gpu.cpp PROPERTIES COMPILE_DEFINITIONS
    "SHAPE_CUDA_VERSION=${cuda_version};SHAPE_CUDA_ARCHITECTURES=\"${cuda_architectures}\"")
else()
  add_library(shape_gpu STATIC device/no_cuda/gpu.cpp)
  target_link_libraries(shape_gpu PRIVATE shape::base shape_torch)
endif()
target_link_libraries(shape_device PRIVATE shape_gpu)
shape_layer(ops shape::device)
shape_layer(features shape::ops PRIVATE nlohmann_json::nlohmann_json)
shape_layer(nets shape::ops)
shape_layer(data shape::ops shape::images)
shape_layer(train shape::nets shape::data)
shape_layer(sample shape::nets)
shape_layer(spectrum shape::ops shape::stats)
shape_layer(measure shape::sample shape::data shape::features shape::spectrum)
shape_layer(cluster shape::device nlohmann_json::nlohmann_json PRIVATE MPI::MPI_C)
shape_layer(study shape::cluster shape::measure shape::plan shape::report shape::train)
