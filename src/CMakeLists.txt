find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
# cmake/weft-config.cmake and cmake/install.cmake repeat these for those who link the static library.
set(packages fmt::fmt hwy::hwy Threads::Threads ZLIB::ZLIB)
set(libraries ${LIBZIP_LIBRARY})

add_compile_options(${weft_flags})
add_link_options(${weft_flags})
include_directories(${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Installed files find each other wherever they are moved, and dependencies where the build found them.
set(CMAKE_INSTALL_RPATH "$ORIGIN")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(backend/gpu|backend/loader|distributed)/")

add_library(weft_objects OBJECT ${sources})
weft_compile_by_folder(weft_objects)
target_include_directories(weft_objects PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(weft_objects PRIVATE ${packages} Eigen3::Eigen nlohmann_json::nlohmann_json)
# Kernels ask for each fused multiply-add that they want, so results do not depend on the compiler's mood.
target_compile_options(weft_objects PRIVATE "SHELL:-ffp-contract=off -fno-math-errno" -fno-semantic-interposition)
# On x86, GCC interleaves independent chains of instructions only if it is asked to.
set_source_files_properties(backend/cpu/interpreter/maps_simd.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

# The two libraries share their objects, and differ only in whether they load GPU components.
function(weft_library name kind loader)
  add_library(${name} ${kind} $<TARGET_OBJECTS:weft_objects> backend/loader/${loader})
  add_library(weft::${name} ALIAS ${name})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME weft)
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE ${packages} "$<BUILD_INTERFACE:${libraries}>")
endfunction()

weft_library(weft_static STATIC static.cpp)
weft_library(weft SHARED shared.cpp)
target_link_libraries(weft PRIVATE ${CMAKE_DL_LIBS})
# It stays when a plug-in that brought it in is unloaded, since drivers and other threads may still call into it.
target_link_options(weft PRIVATE LINKER:-z,nodelete)
# The GPU components are loaded from the library's own folder.
set_target_properties(weft PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} BUILD_RPATH "$ORIGIN")

add_subdirectory(backend/gpu)
add_subdirectory(distributed)
