# LibTorch, from CMAKE_PREFIX_PATH: a LibTorch distribution, or the torch directory of a wheel.
# Its own CMake package is not used, because with a CUDA wheel that requires a whole CUDA toolkit,
# even for a CPU build.
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH torch_library_directory)
cmake_path(GET torch_library_directory PARENT_PATH torch_root)
file(STRINGS ${torch_root}/share/cmake/Torch/TorchConfigVersion.cmake Torch_VERSION
  REGEX "^set\\(PACKAGE_VERSION \"" LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" Torch_VERSION "${Torch_VERSION}")
if(Torch_VERSION VERSION_LESS 2.10)
  message(FATAL_ERROR "SHAPE requires LibTorch 2.10 or later, but ${torch_root} is ${Torch_VERSION}")
endif()

add_library(shape_torch INTERFACE)
target_include_directories(shape_torch SYSTEM INTERFACE ${torch_root}/include)
target_link_libraries(shape_torch INTERFACE ${TORCH_CPU_LIBRARY} ${torch_library_directory}/libc10.so)
# One header for each operator compiles several times faster than <torch/torch.h>.
target_compile_definitions(shape_torch INTERFACE AT_PER_OPERATOR_HEADERS)

set(torch_has_cuda OFF)
if(EXISTS ${torch_library_directory}/libtorch_cuda.so)
  set(torch_has_cuda ON)
endif()
option(SHAPE_CUDA "Build the GPU path, which needs nvcc and a LibTorch with CUDA" ${torch_has_cuda})
if(NOT SHAPE_CUDA)
  message(STATUS "SHAPE: building for CPUs only, with LibTorch ${Torch_VERSION}")
  return()
endif()

# Login nodes have no GPU to detect. Later GPUs compile the PTX when the program starts.
set(default_architectures "$ENV{TORCH_CUDA_ARCH_LIST}")
if(NOT default_architectures)
  set(default_architectures "7.5;8.0;9.0;10.0;12.0+PTX")
endif()
set(TORCH_CUDA_ARCH_LIST "${default_architectures}" CACHE STRING "Compute capabilities to compile for")
string(REPLACE " " ";" CMAKE_CUDA_ARCHITECTURES "${TORCH_CUDA_ARCH_LIST}")
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+)\\.([0-9]a?)$" "\\1\\2-real")
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+)\\.([0-9]a?)\\+PTX$" "\\1\\2")
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)
# Programs link the C++ compiler's runtime, not the older one of nvcc's host compiler.
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES "")

# Link the CUDA libraries that LibTorch loads: a wheel keeps them in directories beside its own.
file(GLOB wheel_prefixes ${torch_root}/../nvidia/*)
list(FILTER wheel_prefixes EXCLUDE REGEX "/__[^/]*$")  # __init__.py and __pycache__
function(shape_import_cuda_library name header)
  set(hints $ENV{NCCL_ROOT} ${wheel_prefixes} ${torch_root})
  set(toolkit ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM toolkit APPEND /..)
  list(APPEND hints ${toolkit})
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${hints} PATH_SUFFIXES include REQUIRED)
  find_library(${name}_LIBRARY NAMES ${ARGN} NAMES_PER_DIR HINTS ${hints} PATH_SUFFIXES lib lib64 REQUIRED)
  add_library(cuda::${name} INTERFACE IMPORTED)
  target_include_directories(cuda::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(cuda::${name} INTERFACE ${${name}_LIBRARY})
endfunction()
string(REGEX MATCH "^[0-9]+" cuda_major ${CMAKE_CUDA_COMPILER_VERSION})
shape_import_cuda_library(cudart cuda_runtime_api.h libcudart.so.${cuda_major})
shape_import_cuda_library(nccl nccl.h libnccl.so.2)

add_library(shape_torch_cuda INTERFACE)
list(TRANSFORM wheel_prefixes APPEND /include OUTPUT_VARIABLE wheel_include_directories)
target_include_directories(shape_torch_cuda SYSTEM INTERFACE
  ${wheel_include_directories} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(shape_torch_cuda INTERFACE shape_torch cuda::cudart
  ${torch_library_directory}/libtorch_cuda.so ${torch_library_directory}/libc10_cuda.so)
message(STATUS "SHAPE: building for GPUs, with LibTorch ${Torch_VERSION} and CUDA ${CMAKE_CUDA_COMPILER_VERSION}")
