# Most of a file's compile time goes on the standard headers, so the files of a folder are compiled as one. Their
# private names must therefore differ.
option(WEFT_COMPILE_BY_FOLDER "Compile the files of a folder as one. OFF shows that each compiles alone" ON)
set(WEFT_COMPILE_APART "^$" CACHE STRING "Files that match this pattern are compiled alone, for quicker rebuilds")

function(weft_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  if(NOT WEFT_COMPILE_BY_FOLDER)
    # Nearly every source gets these through Weft's core headers, so precompiling them hides few missing includes.
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <complex> <memory> <span> <string> <vector>)
    list(FILTER sources INCLUDE REGEX "_simd.cpp$|(^|/)platform/")
    set_property(SOURCE ${sources} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes each included file for a header, which others might include too.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  # Highway has a file include itself once per instruction set.
  list(FILTER sources EXCLUDE REGEX "_simd.cpp$|${WEFT_COMPILE_APART}")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE relative)
    string(REGEX MATCH "^[a-z_]+/" group "${relative}")
    string(MAKE_C_IDENTIFIER "all_${group}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
