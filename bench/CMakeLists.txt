find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(Threads REQUIRED)

add_library(weft_workloads OBJECT workloads.cpp)
target_link_libraries(weft_workloads PUBLIC weft::weft fmt::fmt)

add_executable(weft_bench fma_peak.cpp main.cpp)
# Highway includes fma_peak.cpp once per instruction set, by its name.
target_include_directories(weft_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(weft_bench PRIVATE weft_workloads CLI11::CLI11 hwy::hwy Threads::Threads)

add_executable(weft_bench_flat EXCLUDE_FROM_ALL flat_step.cpp)
target_link_libraries(weft_bench_flat PRIVATE weft_workloads)

add_executable(weft_bench_spellings EXCLUDE_FROM_ALL spellings.cpp)
target_link_libraries(weft_bench_spellings PRIVATE weft_workloads)

add_executable(weft_bench_scan EXCLUDE_FROM_ALL scan_length.cpp)
target_link_libraries(weft_bench_scan PRIVATE weft::weft fmt::fmt)

add_executable(weft_bench_ode EXCLUDE_FROM_ALL ode.cpp)
target_link_libraries(weft_bench_ode PRIVATE weft::weft fmt::fmt)

add_executable(weft_bench_ensembles EXCLUDE_FROM_ALL ensembles.cpp)
target_link_libraries(weft_bench_ensembles PRIVATE weft::weft Eigen3::Eigen fmt::fmt)

add_library(weft_bench_eager_main OBJECT eager/main.cpp)
target_link_libraries(weft_bench_eager_main PUBLIC weft::weft fmt::fmt)

set(WEFT_TORCH_DIR "" CACHE PATH "The torch folder of PyTorch's wheel, for weft_bench_eager")
if(WEFT_TORCH_DIR)
  add_executable(weft_bench_eager EXCLUDE_FROM_ALL eager/libtorch.cpp)
  target_include_directories(weft_bench_eager SYSTEM PRIVATE ${WEFT_TORCH_DIR}/include)
  target_link_directories(weft_bench_eager PRIVATE ${WEFT_TORCH_DIR}/lib)
  target_link_libraries(weft_bench_eager PRIVATE weft_bench_eager_main torch_cpu c10)
endif()

add_executable(weft_bench_toolbox EXCLUDE_FROM_ALL toolbox.cpp)
target_link_libraries(weft_bench_toolbox PRIVATE weft::weft)

add_executable(weft_bench_decoding EXCLUDE_FROM_ALL decoding.cpp)
target_link_libraries(weft_bench_decoding PRIVATE weft::weft fmt::fmt)

# These hold their peer, which is Eigen compiled for this processor.
foreach(name latency small_matrices)
  add_executable(weft_bench_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  # GCC 12 warns of its own AVX-512 intrinsics.
  target_compile_options(weft_bench_${name} PRIVATE -O3 -march=native -Wno-uninitialized
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_link_libraries(weft_bench_${name} PRIVATE weft::weft Eigen3::Eigen fmt::fmt)
endforeach()

if(TARGET weft::distributed)
  add_executable(weft_bench_ranks EXCLUDE_FROM_ALL ranks.cpp)
  target_link_libraries(weft_bench_ranks PRIVATE weft_workloads weft::distributed)
endif()

add_subdirectory(programs)
add_subdirectory(solvers)

add_executable(weft_bench_exported EXCLUDE_FROM_ALL exported.cpp)
target_link_libraries(weft_bench_exported PRIVATE weft::export Eigen3::Eigen fmt::fmt ${CMAKE_DL_LIBS})

add_executable(weft_bench_scaling EXCLUDE_FROM_ALL scaling.cpp)
target_link_libraries(weft_bench_scaling PRIVATE weft::weft fmt::fmt)
