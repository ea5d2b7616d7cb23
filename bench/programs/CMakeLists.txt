# Each file is compiled for this processor, as a user's hand-written code would be. `make bench-programs` builds them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft_bench_programs EXCLUDE_FROM_ALL ${sources})
target_compile_options(weft_bench_programs PRIVATE -O3 -march=native)
target_link_libraries(weft_bench_programs PRIVATE weft::weft Eigen3::Eigen)
