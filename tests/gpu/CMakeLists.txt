file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "nvrtc_test")
add_executable(weft_gpu_tests ${sources})
weft_compile_by_folder(weft_gpu_tests)
target_link_libraries(weft_gpu_tests PRIVATE weft_test_support weft_gpu weft_internal)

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

  add_test(NAME opencl_without_float64 COMMAND oclgrind --local-mem-size 16777216
    --build-options "-cl-opt-disable -include no_float64.cl" $<TARGET_FILE:weft_gpu_tests> --gtest_filter=Training.* opencl
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(opencl_without_float64 PROPERTIES LABELS opencl FIXTURES_REQUIRED empty_cache
    ENVIRONMENT "WEFT_CACHE_DIR=${cache}/narrow;GTEST_BRIEF=1;WEFT_TEST_WITHOUT_FLOAT64=1")

  # `make test-races` runs the rest.
  add_test(NAME opencl_races WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND ${PROJECT_SOURCE_DIR}/scripts/test_races.sh
    $<TARGET_FILE:weft_gpu_tests> "ResidentLoops.*:Threads.Add*:Threads.End*:RandomPrograms.*:EveryLayer.*:Reductions.*:Scatter.*")
  set_tests_properties(opencl_races PROPERTIES LABELS opencl ENVIRONMENT GTEST_BRIEF=1)
endif()

if(TARGET weft_cuda)
  add_test(NAME cuda COMMAND weft_gpu_tests cuda WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME cuda_untried COMMAND weft_gpu_tests cuda WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(cuda cuda_untried PROPERTIES LABELS cuda SKIP_RETURN_CODE 77)
  set_tests_properties(cuda PROPERTIES ENVIRONMENT "WEFT_CACHE_DIR=${cache}-cuda;GTEST_FILTER=-ResidentLoops.*:Routines.*:Threads.*")
  set_tests_properties(cuda_untried PROPERTIES ENVIRONMENT "WEFT_CACHE_DIR=${cache}-cuda;WEFT_CUDA_UNTRIED=on")
endif()

if(TARGET weft_cuda AND TARGET weft_opencl)
  add_executable(weft_nvrtc_tests nvrtc_test.cpp)
  target_link_libraries(weft_nvrtc_tests PRIVATE weft_test_support weft_nvrtc weft_internal GTest::gtest_main)
  add_test(NAME nvrtc COMMAND weft_nvrtc_tests)
  set_tests_properties(nvrtc PROPERTIES FIXTURES_REQUIRED kernels ENVIRONMENT WEFT_CACHE_DIR=${cache})
endif()
