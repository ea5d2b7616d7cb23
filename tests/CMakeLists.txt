find_package(GTest REQUIRED)

# Tests mirror src/, and may include its internal headers.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(gpu|package)/")

add_executable(weft_tests ${sources})
target_include_directories(weft_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
# Tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(weft_tests PRIVATE -O0)
target_link_libraries(weft_tests PRIVATE weft::weft GTest::gmock GTest::gtest_main)
add_test(NAME weft_tests COMMAND weft_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
