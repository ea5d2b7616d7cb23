add_executable(newton_cg main.cpp)
target_link_libraries(newton_cg PRIVATE weft::weft)
add_test(NAME newton_cg COMMAND newton_cg)
