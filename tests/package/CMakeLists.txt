# A sanitized library needs a program built with the same compiler and flags, and any needs the same Highway.
set(environment CXX=${CMAKE_CXX_COMPILER} CXXFLAGS=${CMAKE_CXX_FLAGS} hwy_DIR=${hwy_DIR}
  PKG_CONFIG_PATH=${hwy_DIR}/../../pkgconfig)

set(routes shared static archive pkg_config)
if(TARGET weft::distributed)
  list(APPEND routes ranks)
endif()
if(TARGET weft_command)
  list(APPEND routes onnx c_api)
endif()
foreach(route ${routes})
  add_test(NAME package_${route} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${route} ${PROJECT_BINARY_DIR})
  set_tests_properties(package_${route} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
add_test(NAME package_subproject COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/subproject.sh)
set_tests_properties(package_subproject PROPERTIES ENVIRONMENT "${environment}")

# Never built here: it puts the programs in the compile database, where the linters and editors look.
add_library(package_programs OBJECT EXCLUDE_FROM_ALL app/main.cpp onnx/main.cpp ranks/main.cpp static/no_gpu.cpp
  subproject/special_values.cpp)
target_link_libraries(package_programs PRIVATE weft::weft)
