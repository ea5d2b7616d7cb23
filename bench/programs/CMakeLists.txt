file(GLOB sources CONFIGURE_DEPENDS *.cpp)

function(add_programs target)
  add_executable(${target} EXCLUDE_FROM_ALL ${sources})
  target_compile_options(${target} PRIVATE -O3 ${ARGN})
  target_link_libraries(${target} PRIVATE weft::weft Eigen3::Eigen ${CMAKE_DL_LIBS})
endfunction()

# Each file is compiled for this processor, as a user's hand-written code would be. `make bench-programs` builds them.
add_programs(weft_bench_programs -march=native)
# With ISA=avx2 it builds these, as for a processor without AVX-512.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_programs(weft_bench_programs_avx2 -march=x86-64-v3 -mtune=native)
endif()
