# weft::weft is the shared library, whose dependencies are private. The component `static` adds weft::weft_static,
# whose dependencies must be found again.
include("${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake")

if("static" IN_LIST weft_FIND_COMPONENTS AND NOT TARGET weft::weft_static)
  find_package(fmt QUIET)
  find_package(hwy QUIET)
  find_package(Threads QUIET)
  find_package(ZLIB QUIET)
  set(weft_static_libraries backtrace)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    find_library(VIXL_LIBRARY vixl)
    list(APPEND weft_static_libraries ${VIXL_LIBRARY})
  endif()
  if(fmt_FOUND AND hwy_FOUND AND Threads_FOUND AND ZLIB_FOUND AND NOT weft_static_libraries MATCHES "-NOTFOUND")
    include("${CMAKE_CURRENT_LIST_DIR}/weft_static-targets.cmake")
    target_link_libraries(weft::weft_static INTERFACE ${weft_static_libraries})
  endif()
endif()

foreach(weft_component IN LISTS weft_FIND_COMPONENTS)
  if(TARGET weft::weft_${weft_component} OR TARGET weft::${weft_component})
    set(weft_${weft_component}_FOUND TRUE)
  elseif(weft_FIND_REQUIRED_${weft_component})
    set(weft_FOUND FALSE)
    string(CONCAT weft_NOT_FOUND_MESSAGE "The component \"${weft_component}\" was not found. Weft's components are "
      "\"static\", which needs the development files of fmt, Highway, zlib and, on AArch64, VIXL, "
      "\"distributed\", which needs a Weft that was built with MPI, and \"onnx\", which needs one built with protozero.")
  endif()
endforeach()
