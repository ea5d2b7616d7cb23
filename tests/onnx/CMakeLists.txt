if(NOT TARGET weft::onnx)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
weft_extract_docs(sources ${PROJECT_SOURCE_DIR}/docs/guides/onnx.md)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/docs_test.cpp APPEND PROPERTY COMPILE_OPTIONS --include=weft/onnx.hpp)
add_executable(weft_onnx_tests ${sources})
weft_compile_by_folder(weft_onnx_tests)
target_link_libraries(weft_onnx_tests PRIVATE weft_test_support weft::onnx GTest::gtest_main)
add_test(NAME onnx COMMAND weft_onnx_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

if(TARGET weft_command)
  add_test(NAME command COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/command.sh $<TARGET_FILE:weft_command>
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/fixtures/onnx)
endif()

# Weft's side of `make test-onnx`.
add_executable(weft_onnx_cases EXCLUDE_FROM_ALL outside/cases.cpp)
target_link_libraries(weft_onnx_cases PRIVATE weft_test_support weft::onnx)
