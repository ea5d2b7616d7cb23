# The libraries, the headers, and the packages that `find_package(weft)` and pkg-config find. No installed file names
# the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weft)

foreach(library weft weft_static)
  install(TARGETS ${library} EXPORT ${library} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${library} NAMESPACE weft:: FILE ${library}-targets.cmake DESTINATION ${package_folder})
endforeach()
foreach(component distributed export onnx)
  if(TARGET weft_${component})
    install(TARGETS weft_${component} EXPORT weft)
  endif()
endforeach()
if(TARGET weft_command)
  install(TARGETS weft_command)
endif()
foreach(component weft_cuda weft_opencl)
  if(TARGET ${component})
    install(TARGETS ${component} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weft TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/weft)

# Like the library's SOVERSION, this promises compatibility within a minor version.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/weft-config.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
  DESTINATION ${package_folder})

function(weft_pkg_config name requires libs)
  file(RELATIVE_PATH includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/weft.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# Given -lweft, a linker prefers the shared library even after `pkg-config --static`, so each has a name of its own.
weft_pkg_config(weft "" [[-L${libdir} -lweft]])
set(static_requires "fmt libhwy zlib")
if(VIXL_LIBRARY)
  string(APPEND static_requires " vixl")
endif()
weft_pkg_config(weft-static ${static_requires} [[-L${libdir} -l:libweft.a -lbacktrace -pthread]])
foreach(component distributed export onnx)
  if(TARGET weft_${component})
    weft_pkg_config(weft-${component} weft "-L\${libdir} -lweft_${component}")
  endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
