# Both ways out of Weft need this, and so do GPUs. A program that uses none of them never loads it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_portable OBJECT EXCLUDE_FROM_ALL ${sources})
weft_compile_by_folder(weft_portable)
weft_optimise_lightly(weft_portable)

# Makes a component of the shared library weft_NAME, which gets these objects.
function(weft_way_out name)
  set(target weft_${name})
  add_library(weft::${name} ALIAS ${target})
  weft_compile_by_folder(${target})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:weft_portable>)
  target_link_libraries(${target} PUBLIC weft PRIVATE fmt::fmt)
  weft_optimise_lightly(${target})
  weft_limit_exports(${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:weft>
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(NOT WEFT_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()
