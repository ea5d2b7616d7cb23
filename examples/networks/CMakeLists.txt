foreach(name lenet spirals hypernetwork vae real_nvp characters)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE fashion_mnist_dataset weft::weft)
  target_include_directories(${name} PRIVATE ..)
endforeach()

# Each fails unless it reaches its stated result. The others take too long for every test run.
add_test(NAME spirals COMMAND spirals)
add_test(NAME hypernetwork COMMAND hypernetwork)
add_test(NAME real_nvp COMMAND real_nvp)
