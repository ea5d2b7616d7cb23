find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
find_path(PTHREADPOOL_INCLUDE_DIR pthreadpool.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/backend/gpu/")

add_library(weft SHARED ${sources})
add_library(weft::weft ALIAS weft)
weft_compile_by_folder(weft)
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${MINIZIP_INCLUDE_DIR} ${PTHREADPOOL_INCLUDE_DIR})
# Kernels ask for each fused multiply-add that they want, so results do not depend on the compiler's mood.
target_compile_options(weft PRIVATE -Wall -Wextra -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
# On x86, GCC interleaves independent chains of instructions only if it is asked to.
set_source_files_properties(backend/cpu/vector/maps.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
target_link_libraries(weft PRIVATE
  Eigen3::Eigen fmt::fmt hwy::hwy nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB
  ${MINIZIP_LIBRARY} ${PTHREADPOOL_LIBRARY} ${CMAKE_DL_LIBS})
# The GPU components are loaded from the library's own folder.
set_target_properties(weft PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN")

add_subdirectory(backend/gpu)
