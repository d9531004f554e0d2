add_compile_definitions(SHAPE_VERSION="${PROJECT_VERSION}")

file(GLOB login_sources CONFIGURE_DEPENDS login/*.cpp)
add_executable(shape ${login_sources})
target_link_libraries(shape
  PRIVATE shape::exchange shape::experiment shape::page shape::plan shape::report CLI11::CLI11)

if(SHAPE_COMPUTE)
  add_executable(shape_mpi shape_mpi.cpp build.cpp
    check.cpp search.cpp target.cpp sample.cpp evaluate.cpp hessian.cpp transfer.cpp studies.cpp price.cpp)
  target_link_libraries(shape_mpi PRIVATE shape::experiment shape::study CLI11::CLI11)

  # What a run records of the build.
  add_custom_target(commit BYPRODUCTS commit.hpp COMMAND ${CMAKE_COMMAND}
    -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/commit.hpp
    -P ${PROJECT_SOURCE_DIR}/cmake/Commit.cmake)
  add_dependencies(shape_mpi commit)
  string(JOIN ", " libraries "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
    "LibTorch ${Torch_VERSION}" "HDF5 ${HDF5_VERSION}" "Eigen ${Eigen3_VERSION}"
    "libpng ${PNG_VERSION_STRING}" "libjpeg ${JPEG_VERSION}" "libarchive ${LibArchive_VERSION}")
  set_source_files_properties(build.cpp PROPERTIES
    COMPILE_DEFINITIONS SHAPE_LIBRARIES="${libraries}" INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
endif()

# A link to the matching mpirun, so that env.sh need not put a whole environment on PATH.
if(SHAPE_COMPUTE AND MPIEXEC_EXECUTABLE)
  file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  file(CREATE_LINK ${MPIEXEC_EXECUTABLE} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpirun SYMBOLIC)
endif()
configure_file(${PROJECT_SOURCE_DIR}/cmake/env.sh.in ${PROJECT_BINARY_DIR}/env.sh @ONLY)
