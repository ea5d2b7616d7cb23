find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(fashion_mnist_dataset STATIC dataset.cpp idx.cpp)
target_compile_options(fashion_mnist_dataset PUBLIC -Wall -Wextra)
target_link_libraries(fashion_mnist_dataset PUBLIC weft::weft ZLIB::ZLIB)

add_executable(fashion_mnist main.cpp train.cpp)
target_link_libraries(fashion_mnist PRIVATE fashion_mnist_dataset CLI11::CLI11)

if(WEFT_BUILD_TESTS)
  find_package(GTest REQUIRED)
  add_executable(fashion_mnist_tests dataset_test.cpp)
  target_include_directories(fashion_mnist_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(fashion_mnist_tests PRIVATE -O0)
  target_link_libraries(fashion_mnist_tests PRIVATE fashion_mnist_dataset GTest::gmock GTest::gtest_main)
  add_test(NAME fashion_mnist_tests COMMAND fashion_mnist_tests)
endif()
