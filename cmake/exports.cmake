cmake_policy(VERSION 3.25)

# Writes the linker's version script for the shared libraries. They export the names that two sets of headers declare:
# the public headers, and the internal ones that a component includes, directly or not. So there is no list to keep.
set(weft_component_folders "/src/(backend/gpu|distributed|export|onnx|portable)/")

# Sets `result` to the linker's patterns for a function, a variable or a class such as weft::nn::Dense. They match
# mangled names, in which each part of a name follows its length: weft::nn::Dense::Dense() is _ZN4weft2nn5DenseC1Ev.
function(weft_symbol_patterns result name)
  string(REPLACE "::" ";" parts ${name})
  set(mangled "")
  foreach(part ${parts})
    string(LENGTH ${part} length)
    if(part STREQUAL "operator")
      string(APPEND mangled "[a-z]")
    else()
      string(APPEND mangled ${length}${part})
    endif()
  endforeach()
  set(patterns "_ZN${mangled}*;")
  # A class also has members with qualifiers, a vtable and typeinfo.
  if(name MATCHES "::[A-Z][^:]*$")
    string(APPEND patterns " _ZN[KRO]${mangled}*; _ZNK[RO]${mangled}*; _ZT[VIS]N${mangled}*;")
  endif()
  set(${result} "${patterns}" PARENT_SCOPE)
endfunction()

# Sets `result` to the qualified names that a header declares. clang-format starts a line in the first column only at
# namespace scope, so those lines and the friends are all that it needs to read.
function(weft_declared_names result header)
  file(READ ${header} text)
  # These characters would break a CMake list.
  string(REGEX REPLACE "[][;\\]" " " text "${text}")
  string(REGEX MATCHALL "\n([ ]+friend [^\n]*|[A-Za-z][^\n]*|  nodiscard[^\n]*|  noreturn[^\n]*|}  // namespace)" lines "${text}")
  set(names "")
  set(namespaces "")
  foreach(line ${lines})
    if(line MATCHES "^\nnamespace ([a-z_:]+) {")
      list(APPEND namespaces ${CMAKE_MATCH_1})
    elseif(line MATCHES "^\n}")
      list(POP_BACK namespaces)
    elseif(namespaces)
      string(REGEX REPLACE "//.*" "" line "${line}")
      if(line MATCHES "^\n(class|struct) [A-Za-z0-9]+ +$")
        set(found "")  # only a forward declaration
      elseif(line MATCHES "^\n(class|struct) [^A-Z]*([A-Z][A-Za-z0-9]*)")
        set(found ${CMAKE_MATCH_2})
      elseif(line MATCHES "^\n(extern|inline) [^(={]* ([a-z][A-Za-z0-9_]*)( *$| =|{)")
        set(found ${CMAKE_MATCH_2})
      else()
        string(REGEX MATCHALL "operator|[A-Za-z0-9_]+\\(" found "${line}")
        list(FILTER found INCLUDE REGEX "^[a-z]")
        string(REPLACE "(" "" found "${found}")
      endif()
      list(JOIN namespaces "::" namespace)
      list(TRANSFORM found PREPEND ${namespace}::)
      list(APPEND names ${found})
    endif()
  endforeach()
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# Sets `result` to the headers in src/ that the components include, apart from their own.
function(weft_component_interface result)
  file(GLOB_RECURSE pending ${PROJECT_SOURCE_DIR}/src/*.[ch]pp)
  list(FILTER pending INCLUDE REGEX ${weft_component_folders})
  set(headers "")
  while(pending)
    list(POP_BACK pending file)
    file(STRINGS ${file} included REGEX "^#include \"")
    list(TRANSFORM included REPLACE "^#include \"([^\"]+)\".*" "${PROJECT_SOURCE_DIR}/src/\\1")
    foreach(header ${included})
      if(EXISTS ${header} AND NOT header IN_LIST headers AND NOT header MATCHES ${weft_component_folders})
        list(APPEND headers ${header})
        list(APPEND pending ${header})
      endif()
    endforeach()
  endwhile()
  set(${result} ${headers} PARENT_SCOPE)
endfunction()

function(weft_write_version_script path)
  file(GLOB_RECURSE headers ${PROJECT_SOURCE_DIR}/include/weft/*.hpp)
  weft_component_interface(internal)
  list(APPEND headers ${internal})
  foreach(header ${headers})
    weft_declared_names(declared ${header})
    list(APPEND names ${declared})
  endforeach()
  list(REMOVE_DUPLICATES names)
  set(script "{\nglobal:\n  weft_*;\n")
  foreach(name ${names})
    weft_symbol_patterns(patterns ${name})
    string(APPEND script "  ${patterns}\n")
  endforeach()
  # An unchanged script keeps its time, so nothing is linked again.
  file(CONFIGURE OUTPUT ${path} CONTENT "${script}local:\n  *;\n};\n")
endfunction()

# The build runs this file as a script whenever a source has changed.
if(CMAKE_SCRIPT_MODE_FILE)
  weft_write_version_script(${OUTPUT})
  return()
endif()

set(weft_version_script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(GLOB_RECURSE weft_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.hpp ${PROJECT_SOURCE_DIR}/src/*.[ch]pp)
add_custom_command(OUTPUT ${weft_version_script} DEPENDS ${weft_files} ${CMAKE_CURRENT_LIST_FILE} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DPROJECT_SOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${weft_version_script}
          -P ${CMAKE_CURRENT_LIST_FILE})
add_custom_target(weft_exports DEPENDS ${weft_version_script})

# Hides the rest of a shared library's symbols, and makes it a link error to use one that another library hides.
function(weft_limit_exports target)
  add_dependencies(${target} weft_exports)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${weft_version_script})
  target_link_options(${target} PRIVATE LINKER:--version-script=${weft_version_script})
  # Clang leaves a sanitizer's symbols for the program to define.
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang OR NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()
