find_package(Threads REQUIRED)

find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(HighFive REQUIRED)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(tomlplusplus REQUIRED)

# Boost's headers and libexif come without CMake packages.
find_path(BOOST_INCLUDE_DIR boost/version.hpp REQUIRED)
add_library(boost_headers INTERFACE IMPORTED)
target_include_directories(boost_headers INTERFACE ${BOOST_INCLUDE_DIR})

find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
add_library(exif INTERFACE IMPORTED)
target_include_directories(exif INTERFACE ${EXIF_INCLUDE_DIR})
target_link_libraries(exif INTERFACE ${EXIF_LIBRARY})

if(SHAPE_TESTS)
  find_package(GTest REQUIRED)
endif()

if(SHAPE_COMPUTE)
  find_package(MPI REQUIRED COMPONENTS C)
  include(cmake/Torch.cmake)
endif()
