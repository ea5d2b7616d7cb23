file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
weft_extract_docs(sources ${PROJECT_SOURCE_DIR}/docs/guides/deploying.md)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/docs_test.cpp APPEND PROPERTY COMPILE_OPTIONS --include=weft/export.hpp)
add_executable(weft_export_tests ${sources})
weft_compile_by_folder(weft_export_tests)
target_link_libraries(weft_export_tests PRIVATE weft_test_support weft::export GTest::gtest_main ${CMAKE_DL_LIBS})
add_test(NAME export COMMAND weft_export_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# Weft's side of `make test-casadi`.
add_executable(weft_casadi_cases EXCLUDE_FROM_ALL outside/cases.cpp)
target_compile_options(weft_casadi_cases PRIVATE -O0)
target_link_libraries(weft_casadi_cases PRIVATE weft::export)
