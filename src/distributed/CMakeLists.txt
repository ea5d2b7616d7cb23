# It is built if MPI is found. -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON leaves it out.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_distributed SHARED ${sources})
add_library(weft::distributed ALIAS weft_distributed)
weft_compile_by_folder(weft_distributed)
target_link_libraries(weft_distributed PUBLIC weft PRIVATE MPI::MPI_CXX fmt::fmt)
weft_limit_exports(weft_distributed)
set_target_properties(weft_distributed PROPERTIES EXPORT_NAME distributed LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:weft>
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
