find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(Threads REQUIRED)

add_executable(weft_bench fma_peak.cpp main.cpp workloads.cpp)
# Highway includes fma_peak.cpp once per instruction set, by its name.
target_include_directories(weft_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(weft_bench PRIVATE weft::weft CLI11::CLI11 fmt::fmt hwy::hwy Threads::Threads)
