cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)

find_package(weft REQUIRED COMPONENTS static)
add_executable(app ../app/main.cpp no_gpu.cpp)
target_link_libraries(app PRIVATE weft::weft_static)
