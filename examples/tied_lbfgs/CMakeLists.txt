find_package(NLopt REQUIRED)

add_executable(tied_lbfgs main.cpp)
target_link_libraries(tied_lbfgs PRIVATE weft::weft NLopt::nlopt)
add_test(NAME tied_lbfgs COMMAND tied_lbfgs)
