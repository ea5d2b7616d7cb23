find_package(Threads REQUIRED)

# It runs against the clock, so it is no test.
add_executable(pendulum main.cpp)
target_link_libraries(pendulum PRIVATE weft::weft Threads::Threads)
