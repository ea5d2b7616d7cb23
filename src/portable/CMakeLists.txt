# Both ways out of Weft need this, and a program that takes neither never loads it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_portable OBJECT EXCLUDE_FROM_ALL ${sources})
weft_compile_by_folder(weft_portable)
weft_optimise_lightly(weft_portable)
