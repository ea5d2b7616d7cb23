# As it stands the file compiles, so each failure below comes from its mistake.
add_library(transform_mistakes OBJECT mistakes.cpp)
target_compile_options(transform_mistakes PRIVATE -O0)
target_link_libraries(transform_mistakes PRIVATE weft::weft)

must_not_compile(loss_is_a_number "returns a Tensor")
must_not_compile(grad_with_too_few_arguments "cannot take these arguments")
must_not_compile(jit_with_too_many_arguments FunctionTakesTheseArguments)
must_not_compile(compile_with_too_few_arguments "cannot take these arguments")
must_not_compile(step_without_an_output "must return a pair")
must_not_compile(field_without_equality "needs operator==")
foreach(mistake loss_is_a_number grad_with_too_few_arguments jit_with_too_many_arguments
        compile_with_too_few_arguments step_without_an_output field_without_equality)
  set_tests_properties(${mistake} PROPERTIES FAIL_REGULAR_EXPRESSION "error: .*error: ")
endforeach()
