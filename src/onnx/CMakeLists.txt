# It is built if protozero, a protobuf library that is only headers, is found.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT PROTOZERO_INCLUDE_DIR)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_onnx SHARED ${sources})
add_library(weft::onnx ALIAS weft_onnx)
weft_compile_by_folder(weft_onnx)
target_include_directories(weft_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(weft_onnx PUBLIC weft PRIVATE fmt::fmt)
# It only calls ops, so optimising it fully would slow the build and gain nothing.
target_compile_options(weft_onnx PRIVATE $<$<OR:$<CONFIG:Release>,$<BOOL:${WEFT_ALWAYS_OPTIMISE}>>:-O1>)
weft_limit_exports(weft_onnx)
set_target_properties(weft_onnx PROPERTIES EXPORT_NAME onnx LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:weft>
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
