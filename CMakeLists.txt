cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 DESCRIPTION "Differentiable programs and neural networks" LANGUAGES CXX)

include(CMakeDependentOption)
option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_BENCHMARK "Build Weft's side of the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_GPU "Build each GPU component whose dependencies are found" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_INSTALL "Add the rules that install Weft" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(WEFT_ALWAYS_OPTIMISE "Optimise Weft whatever the host's build type" ON
  "NOT PROJECT_IS_TOP_LEVEL" OFF)

# What is set here holds in Weft's folders only, so a host project keeps its own.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Programs in the build folder still find the library when the folder is copied to another machine.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
include(cmake/flags.cmake)

if(WEFT_BUILD_TESTS)
  enable_testing()
endif()

include(cmake/by_folder.cmake)
add_subdirectory(src)
if(WEFT_INSTALL)
  include(cmake/install.cmake)
endif()

if(WEFT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(WEFT_BUILD_BENCHMARK)
  add_subdirectory(bench)
endif()
if(WEFT_BUILD_TESTS)
  add_subdirectory(tests)
  add_subdirectory(tests/package)
endif()
