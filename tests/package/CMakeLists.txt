add_test(NAME installed_package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_BINARY_DIR})
# A sanitized library needs a program built with the same compiler and flags.
set_tests_properties(installed_package PROPERTIES ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")

# Never built here: it puts the program in the compile database, where the linters and editors look.
add_library(package_app OBJECT EXCLUDE_FROM_ALL app/main.cpp)
target_link_libraries(package_app PRIVATE weft::weft)
