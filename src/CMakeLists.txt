find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  find_library(VIXL_LIBRARY vixl REQUIRED)
  find_path(VIXL_INCLUDE_DIR aarch64/macro-assembler-aarch64.h PATH_SUFFIXES vixl REQUIRED)
endif()
# cmake/weft-config.cmake and cmake/install.cmake repeat these for those who link the static library.
set(packages fmt::fmt hwy::hwy Threads::Threads ZLIB::ZLIB)
# GCC comes with libbacktrace, whose header lies among its own. Clang finds the file there, but does not search the folder.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=include/backtrace.h OUTPUT_VARIABLE backtrace_header)
cmake_path(GET backtrace_header PARENT_PATH backtrace_folder)
set(libraries ${VIXL_LIBRARY} backtrace)

add_compile_options(${weft_flags})
add_link_options(${weft_flags})
include_directories(${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Installed files find each other wherever they are moved, and dependencies where the build found them.
set(CMAKE_INSTALL_RPATH "$ORIGIN")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "^(backend/gpu|platform/loader|command|distributed|export|onnx|portable)/")

function(weft_object_library name)
  add_library(${name} OBJECT ${ARGN})
  weft_compile_by_folder(${name})
  target_include_directories(${name} SYSTEM PRIVATE ${VIXL_INCLUDE_DIR} ${XBYAK_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE ${packages} Eigen3::Eigen nlohmann_json::nlohmann_json)
  # Kernels ask for each fused multiply-add that they want, so results do not depend on the compiler's mood.
  target_compile_options(${name} PRIVATE "SHELL:-ffp-contract=off -fno-math-errno" -fno-semantic-interposition)
endfunction()

# Moves the sources in some folders from `sources` to an object library.
macro(weft_take_objects name folders)
  set(taken ${sources})
  list(FILTER taken INCLUDE REGEX "^(${folders})/")
  list(FILTER sources EXCLUDE REGEX "^(${folders})/")
  weft_object_library(${name} ${taken})
  list(APPEND objects $<TARGET_OBJECTS:${name}>)
endmacro()

weft_take_objects(weft_training_objects "data|io|nn|optim|train")
weft_take_objects(weft_extra_objects "ode|solver|typed")
weft_take_objects(weft_linalg_objects "fft|linalg|sparse")
weft_take_objects(weft_objects "[a-z]+")
target_compile_options(weft_objects PRIVATE -idirafter${backtrace_folder})
# For code that only calls ops, or waits for files. Optimising it fully would double its size and build time.
function(weft_optimise_lightly name)
  target_compile_options(${name} PRIVATE $<$<OR:$<CONFIG:Release>,$<BOOL:${WEFT_ALWAYS_OPTIMISE}>>:-Os>)
endfunction()
weft_optimise_lightly(weft_training_objects)
weft_optimise_lightly(weft_extra_objects)
# On x86, GCC interleaves independent chains of instructions only if it is asked to.
set_source_files_properties(backend/cpu/interpreter/maps_simd.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

include(${PROJECT_SOURCE_DIR}/cmake/exports.cmake)

# The libraries share their objects, and differ only in what they export and in whether they load GPU components.
function(weft_library name kind loader)
  add_library(${name} ${kind} ${objects} platform/loader/${loader})
  add_library(weft::${name} ALIAS ${name})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME weft)
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE ${packages} "$<BUILD_INTERFACE:${libraries}>")
endfunction()

weft_library(weft_static STATIC static.cpp)
weft_library(weft SHARED shared.cpp)
weft_limit_exports(weft)
# Tests link this one, which hides nothing. It has libweft's soname, so a component or a plug-in that a test loads binds
# to it, and the process holds one Weft.
weft_library(weft_internal SHARED shared.cpp)
set_target_properties(weft_internal PROPERTIES EXCLUDE_FROM_ALL ON LIBRARY_OUTPUT_DIRECTORY internal)

# What `make demo` needs, so that it builds sooner. The linker drops the few functions that call the other folders.
add_library(weft_training STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:weft_objects> $<TARGET_OBJECTS:weft_training_objects>
  platform/loader/static.cpp)
target_compile_options(weft_training_objects PRIVATE -ffunction-sections -fdata-sections)
target_link_libraries(weft_training PRIVATE ${packages} ${libraries})
target_link_options(weft_training INTERFACE LINKER:--gc-sections)

foreach(library weft weft_internal)
  target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS})
  # It stays when a plug-in that brought it in is unloaded, since drivers and other threads may still call into it.
  target_link_options(${library} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${library} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endforeach()
# The GPU components are loaded from libweft's folder.
set_target_properties(weft PROPERTIES BUILD_RPATH "$ORIGIN")
set_target_properties(weft_internal PROPERTIES BUILD_RPATH "$ORIGIN/..")

# A linker lets two headers define the same class or inline function. One file that includes them all does not.
if(NOT WEFT_COMPILE_BY_FOLDER)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.hpp)
  list(FILTER headers EXCLUDE REGEX "-inl.hpp$|/src/(backend/gpu/(cuda|opencl)|distributed|onnx)/")
  list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
  string(JOIN "" includes ${headers})
  file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")
  target_sources(weft_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
endif()

add_subdirectory(backend/gpu)
add_subdirectory(distributed)
add_subdirectory(portable)
add_subdirectory(export)
add_subdirectory(onnx)
add_subdirectory(command)
