# Debian's CMake package for SUNDIALS also asks for MPI and PETSc, which serial CVODE does not use.
find_library(CVODE_LIBRARY sundials_cvode REQUIRED)
find_path(CVODE_INCLUDE_DIR cvode/cvode.h REQUIRED)

add_executable(lotka_volterra cvode.cpp main.cpp)
target_include_directories(lotka_volterra SYSTEM PRIVATE ${CVODE_INCLUDE_DIR})
target_link_libraries(lotka_volterra PRIVATE weft::weft ${CVODE_LIBRARY})
add_test(NAME lotka_volterra COMMAND lotka_volterra)
