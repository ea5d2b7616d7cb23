find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(fashion_mnist_dataset STATIC dataset.cpp idx.cpp)
target_compile_options(fashion_mnist_dataset PUBLIC -Wall -Wextra)
target_link_libraries(fashion_mnist_dataset PUBLIC weft::weft ZLIB::ZLIB)

add_library(fashion_mnist_main OBJECT main.cpp)
target_link_libraries(fashion_mnist_main PRIVATE weft::weft CLI11::CLI11)

add_executable(fashion_mnist $<TARGET_OBJECTS:fashion_mnist_main> train.cpp)
target_link_libraries(fashion_mnist PRIVATE fashion_mnist_dataset)

if(TARGET weft::distributed)
  add_executable(fashion_mnist_mpi $<TARGET_OBJECTS:fashion_mnist_main> train_mpi.cpp)
  target_link_libraries(fashion_mnist_mpi PRIVATE fashion_mnist_dataset weft::distributed)
endif()

if(WEFT_BUILD_TESTS)
  find_package(GTest REQUIRED)
  add_executable(fashion_mnist_tests dataset_test.cpp)
  target_include_directories(fashion_mnist_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(fashion_mnist_tests PRIVATE -O0)
  target_link_libraries(fashion_mnist_tests PRIVATE fashion_mnist_dataset GTest::gmock GTest::gtest_main)
  add_test(NAME fashion_mnist_tests COMMAND fashion_mnist_tests)
endif()
