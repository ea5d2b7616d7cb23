# It is built if protozero, a protobuf library that is only headers, is found.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT PROTOZERO_INCLUDE_DIR)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_onnx SHARED ${sources})
target_include_directories(weft_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
weft_way_out(onnx)
