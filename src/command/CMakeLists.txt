# The `weft` command. It is built if Weft is to be installed with its ONNX component, and CLI11 is found.
find_package(CLI11 QUIET)
if(NOT WEFT_INSTALL OR NOT TARGET weft_onnx OR NOT CLI11_FOUND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft_command ${sources})
weft_compile_by_folder(weft_command)
target_link_libraries(weft_command PRIVATE weft::export weft::onnx CLI11::CLI11 fmt::fmt)
target_compile_options(weft_command PRIVATE -O0)
include(GNUInstallDirs)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH "$ORIGIN/${libraries}")
