add_test(NAME exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh ${CMAKE_NM} $<TARGET_FILE:weft>
  $<TARGET_FILE:weft_internal>)

add_executable(weft_other_version other_version.cpp)
target_link_libraries(weft_other_version PRIVATE weft::weft)
if(TARGET weft::distributed)
  target_link_libraries(weft_other_version PRIVATE weft::distributed)
  target_compile_definitions(weft_other_version PRIVATE WEFT_HAS_MPI)
endif()
# The CUDA component does not load without NVIDIA's driver.
foreach(component opencl distributed)
  if(TARGET weft_${component})
    add_test(NAME other_version_${component} COMMAND weft_other_version ${component})
    set_tests_properties(other_version_${component} PROPERTIES PASS_REGULAR_EXPRESSION
      "libweft_${component} is from Weft ${PROJECT_VERSION}, but the library that is loaded is Weft 0.0.1")
  endif()
endforeach()
