# Clang finds OpenMP only if libomp is installed.
find_package(OpenMP QUIET)
if(OpenMP_FOUND)
  add_executable(strain_energy main.cpp)
  target_link_libraries(strain_energy PRIVATE weft::weft OpenMP::OpenMP_CXX)
  add_test(NAME strain_energy COMMAND strain_energy)
endif()
