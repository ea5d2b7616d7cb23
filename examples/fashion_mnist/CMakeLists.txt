find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

# The programs choose their library, so these take only Weft's headers.
add_library(fashion_mnist_dataset STATIC dataset.cpp idx.cpp)
target_compile_options(fashion_mnist_dataset PUBLIC -Wall -Wextra -O1)
target_include_directories(fashion_mnist_dataset PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(fashion_mnist_dataset PUBLIC ZLIB::ZLIB)

add_library(fashion_mnist_main OBJECT main.cpp)
target_compile_options(fashion_mnist_main PRIVATE -O0)  # it only reads the command line
target_include_directories(fashion_mnist_main PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(fashion_mnist_main PRIVATE CLI11::CLI11)

add_library(fashion_mnist_train OBJECT train.cpp)
target_link_libraries(fashion_mnist_train PUBLIC fashion_mnist_dataset)

add_executable(fashion_mnist)
target_link_libraries(fashion_mnist PRIVATE fashion_mnist_main fashion_mnist_train weft::weft)

# The same for the CPU alone, from only the part of Weft that it needs.
add_executable(fashion_mnist_cpu)
target_link_libraries(fashion_mnist_cpu PRIVATE fashion_mnist_main fashion_mnist_train weft_training)

if(TARGET weft::distributed)
  add_executable(fashion_mnist_mpi $<TARGET_OBJECTS:fashion_mnist_main> train_mpi.cpp)
  target_link_libraries(fashion_mnist_mpi PRIVATE fashion_mnist_dataset weft::distributed weft::weft)
endif()

if(WEFT_BUILD_TESTS)
  find_package(GTest REQUIRED)
  add_executable(fashion_mnist_tests dataset_test.cpp)
  target_include_directories(fashion_mnist_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(fashion_mnist_tests PRIVATE -O0)
  target_link_libraries(fashion_mnist_tests PRIVATE fashion_mnist_dataset weft::weft GTest::gmock GTest::gtest_main)
  add_test(NAME fashion_mnist_tests COMMAND fashion_mnist_tests)
endif()
