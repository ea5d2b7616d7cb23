file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_export SHARED ${sources})
weft_way_out(export)
