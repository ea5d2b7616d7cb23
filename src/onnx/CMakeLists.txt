# It is built if protozero, a protobuf library that is only headers, is found.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT PROTOZERO_INCLUDE_DIR)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_onnx SHARED ${sources} $<TARGET_OBJECTS:weft_portable>)
add_library(weft::onnx ALIAS weft_onnx)
weft_compile_by_folder(weft_onnx)
target_include_directories(weft_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(weft_onnx PUBLIC weft PRIVATE fmt::fmt)
weft_optimise_lightly(weft_onnx)
weft_limit_exports(weft_onnx)
if(NOT WEFT_INSTALL)
  set_target_properties(weft_onnx PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
set_target_properties(weft_onnx PROPERTIES EXPORT_NAME onnx LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:weft>
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
