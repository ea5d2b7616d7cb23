find_package(dlpack REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(GTest REQUIRED)

# Tests mirror src/, and may include its internal headers if they link weft_internal in place of weft::weft. The support
# files serve both kinds, so they call only the public API.
file(GLOB_RECURSE support CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_test_support STATIC ${support})
weft_compile_by_folder(weft_test_support)
target_include_directories(weft_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src
  ${PROJECT_SOURCE_DIR}/include)
# Tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(weft_test_support PUBLIC -O0)
target_link_libraries(weft_test_support PUBLIC GTest::gmock)

# Adds a file with the pages' C++ to the named list of sources.
function(weft_extract_docs list)
  set(script ${PROJECT_SOURCE_DIR}/tests/docs/extract.awk)
  add_custom_command(OUTPUT docs_test.cpp DEPENDS ${script} ${ARGN} VERBATIM
    COMMAND awk -v out=docs_test.cpp -f ${script} ${ARGN})
  # Examples name their results, and often stop there.
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/docs_test.cpp PROPERTIES COMPILE_OPTIONS
    "-Wno-unused;-Wno-unused-parameter")
  set(${list} ${${list}} ${CMAKE_CURRENT_BINARY_DIR}/docs_test.cpp PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(distributed|export|gpu|onnx|package)/")

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(FILTER pages EXCLUDE REGEX "/(deploying|distributed|onnx).md$")
weft_extract_docs(sources ${PROJECT_SOURCE_DIR}/README.md ${pages})

set(WEFT_TEST_FILES "." CACHE STRING "weft_tests holds the files that match this pattern")
list(FILTER sources INCLUDE REGEX "${WEFT_TEST_FILES}")
add_executable(weft_tests ${sources})
weft_compile_by_folder(weft_tests)
target_link_libraries(weft_tests PRIVATE weft_test_support weft_internal dlpack::dlpack Eigen3::Eigen GTest::gtest_main)
# GCC's unique symbols would keep the plug-in from ever being unloaded.
add_library(weft_test_plug_in MODULE backend/plug_in.cpp)
target_compile_options(weft_test_plug_in PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
target_link_libraries(weft_test_plug_in PRIVATE weft::weft)
target_compile_definitions(weft_tests PRIVATE WEFT_TEST_PLUG_IN="$<TARGET_FILE:weft_test_plug_in>")
add_dependencies(weft_tests weft_test_plug_in)
foreach(shard 0 1)
  add_test(NAME weft_tests_${shard} COMMAND weft_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(weft_tests_${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()

# For `make test-seeds`. It has its own copies of the support files, so that they are optimised.
add_executable(weft_seeds EXCLUDE_FROM_ALL codegen/small_programs_test.cpp support/checks.cpp support/random_program.cpp
  support/recipe.cpp support/samples.cpp support/small_program.cpp)
target_include_directories(weft_seeds PRIVATE $<TARGET_PROPERTY:weft_test_support,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(weft_seeds PRIVATE weft_internal GTest::gtest_main)

add_executable(weft_call_site call_site/main.cpp)
target_compile_options(weft_call_site PRIVATE -O0 -g)
target_link_libraries(weft_call_site PRIVATE weft::weft)
add_test(NAME call_site COMMAND weft_call_site)

add_executable(weft_large_data EXCLUDE_FROM_ALL large_data/train.cpp)
target_link_libraries(weft_large_data PRIVATE weft::weft)

add_executable(weft_nist EXCLUDE_FROM_ALL nist/fit.cpp)
target_link_libraries(weft_nist PRIVATE weft::weft)

add_executable(weft_accuracy accuracy/main.cpp)
target_link_libraries(weft_accuracy PRIVATE weft_test_support weft_internal)

# `make fuzz` builds this with Clang. Here it is only kept compiling.
add_library(weft_fuzz OBJECT fuzz/fuzz.cpp)
target_compile_definitions(weft_fuzz PRIVATE WEFT_FUZZ_TARGET=npy)
target_link_libraries(weft_fuzz PRIVATE weft_test_support)

# Compiles the folder's mistakes.cpp with the mistake's name as a macro, and expects an error that names `rule`.
function(must_not_compile mistake rule)
  string(TOUPPER ${mistake} macro)
  add_test(NAME ${mistake} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                                   -D${macro} ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp)
  set_tests_properties(${mistake} PROPERTIES PASS_REGULAR_EXPRESSION "error.*${rule}")
endfunction()

add_subdirectory(distributed)
add_subdirectory(export)
add_subdirectory(gpu)
add_subdirectory(onnx)
add_subdirectory(platform)
add_subdirectory(soak)
add_subdirectory(transform)
add_subdirectory(typed)
