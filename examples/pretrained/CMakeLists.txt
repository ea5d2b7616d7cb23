find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)

add_executable(gpt2 gpt2.cpp tokeniser.cpp)
target_link_libraries(gpt2 PRIVATE weft::weft CLI11::CLI11 nlohmann_json::nlohmann_json ${PCRE2_LIBRARY})

add_executable(resnet18 resnet18.cpp)
target_include_directories(resnet18 PRIVATE ..)
target_link_libraries(resnet18 PRIVATE fashion_mnist_dataset weft::weft CLI11::CLI11 ${STB_LIBRARY})
