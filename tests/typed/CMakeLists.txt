# As it stands the file compiles, so each failure below comes from its mistake.
add_library(typed_mistakes OBJECT mistakes.cpp)
target_link_libraries(typed_mistakes PRIVATE weft::weft)

function(must_not_compile mistake rule)
  string(TOUPPER ${mistake} macro)
  add_test(NAME ${mistake} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                                   -D${macro} ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp)
  set_tests_properties(${mistake} PROPERTIES PASS_REGULAR_EXPRESSION "error.*${rule}")
endfunction()

must_not_compile(wrong_matmul Multipliable)
must_not_compile(wrong_reshape Reshapable)
must_not_compile(bad_broadcast Broadcastable)
must_not_compile(backward_on_a_constant is_variable)
