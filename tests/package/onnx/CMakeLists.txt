cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)

find_package(weft REQUIRED)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE weft::export weft::onnx)
