find_package(NLopt REQUIRED)

# It trains for minutes, so it is not a test.
add_executable(burgers main.cpp)
target_link_libraries(burgers PRIVATE weft::weft NLopt::nlopt)
