# `make test-cortex-m4` runs it, and then run.sh.
add_executable(cortex_m4 EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(cortex_m4 PRIVATE weft::export)
