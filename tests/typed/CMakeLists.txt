# As it stands the file compiles, so each failure below comes from its mistake.
add_library(typed_mistakes OBJECT mistakes.cpp)
target_link_libraries(typed_mistakes PRIVATE weft::weft)

must_not_compile(wrong_matmul Multipliable)
must_not_compile(wrong_reshape Reshapable)
must_not_compile(bad_broadcast Broadcastable)
must_not_compile(backward_on_a_constant is_variable)
