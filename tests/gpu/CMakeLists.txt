file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "nvrtc_test")
add_executable(weft_gpu_tests ${sources})
weft_compile_by_folder(weft_gpu_tests)
target_link_libraries(weft_gpu_tests PRIVATE weft_test_support weft_gpu)

# The OpenCL run starts with an empty kernel cache, and what it leaves there is then compiled for CUDA.
set(cache ${CMAKE_CURRENT_BINARY_DIR}/cache)
if(TARGET weft_opencl)
  add_test(NAME empty_kernel_cache COMMAND ${CMAKE_COMMAND} -E rm -rf ${cache})
  set_tests_properties(empty_kernel_cache PROPERTIES FIXTURES_SETUP empty_cache)
  foreach(shard 0 1)
    add_test(NAME opencl_${shard} COMMAND weft_gpu_tests opencl WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(opencl_${shard} PROPERTIES LABELS opencl FIXTURES_REQUIRED empty_cache FIXTURES_SETUP kernels
      ENVIRONMENT "WEFT_CACHE_DIR=${cache};GTEST_BRIEF=1;GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endif()

if(TARGET weft_cuda)
  add_test(NAME cuda COMMAND weft_gpu_tests cuda WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(cuda PROPERTIES LABELS cuda SKIP_RETURN_CODE 77 ENVIRONMENT WEFT_CACHE_DIR=${cache}-cuda)
endif()

if(TARGET weft_cuda AND TARGET weft_opencl)
  add_executable(weft_nvrtc_tests nvrtc_test.cpp)
  target_link_libraries(weft_nvrtc_tests PRIVATE weft_test_support weft_nvrtc GTest::gtest_main)
  add_test(NAME nvrtc COMMAND weft_nvrtc_tests)
  set_tests_properties(nvrtc PROPERTIES FIXTURES_REQUIRED kernels ENVIRONMENT WEFT_CACHE_DIR=${cache})
endif()
