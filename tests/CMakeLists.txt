find_package(GTest REQUIRED)

# Tests mirror src/, and may include its internal headers.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_test_support STATIC ${support})
target_include_directories(weft_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
# Tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(weft_test_support PUBLIC -O0)
target_link_libraries(weft_test_support PUBLIC weft::weft GTest::gmock)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(gpu|package)/")
add_executable(weft_tests ${sources})
target_link_libraries(weft_tests PRIVATE weft_test_support GTest::gtest_main)
add_test(NAME weft_tests COMMAND weft_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

add_executable(weft_accuracy accuracy/main.cpp)
target_link_libraries(weft_accuracy PRIVATE weft_test_support)

add_subdirectory(gpu)
