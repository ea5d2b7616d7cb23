# `make test-casadi` runs it, and then mpc.py.
add_executable(casadi_mpc EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(casadi_mpc PRIVATE weft::export)
