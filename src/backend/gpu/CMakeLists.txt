# Each component is built if what it needs is found. -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON leaves CUDA out, and
# -DCMAKE_DISABLE_FIND_PACKAGE_OpenCL=ON OpenCL.
if(WEFT_BUILD_GPU)
  find_package(CUDAToolkit 12.3 QUIET)
  find_package(OpenCL QUIET)
  find_package(CLBlast QUIET)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp generator/*.cpp)
add_library(weft_gpu STATIC EXCLUDE_FROM_ALL ${sources})
weft_compile_by_folder(weft_gpu)
target_sources(weft_gpu PRIVATE $<TARGET_OBJECTS:weft_portable>)
target_include_directories(weft_gpu PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(weft_gpu PUBLIC fmt::fmt)

# A component lies beside libweft, which loads it when its device is first used.
function(weft_component name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE weft_gpu weft)
  weft_limit_exports(${name})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:weft>)
endfunction()

if(WEFT_BUILD_GPU AND CUDAToolkit_FOUND)
  # Apart from the component, so that tests can compile kernels without a driver.
  add_library(weft_nvrtc STATIC cuda/nvrtc.cpp)
  target_include_directories(weft_nvrtc SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(weft_nvrtc PUBLIC weft_gpu PRIVATE ${CUDA_nvrtc_LIBRARY})

  weft_component(weft_cuda cuda/context.cpp cuda/cublas.cpp cuda/driver.cpp cuda/module.cpp cuda/sequence.cpp)
  target_link_libraries(weft_cuda PRIVATE weft_nvrtc CUDA::cuda_driver CUDA::cublas)

  # Without cuDNN, or with -DWEFT_CUDNN=OFF, every convolution is a generated kernel.
  find_library(WEFT_CUDNN cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
  target_compile_definitions(weft_cuda PRIVATE WEFT_HAS_CUDNN=$<BOOL:${WEFT_CUDNN}>)
  if(WEFT_CUDNN)
    target_sources(weft_cuda PRIVATE cuda/cudnn.cpp)
    target_link_libraries(weft_cuda PRIVATE ${WEFT_CUDNN})
  endif()

  # Without NCCL, or with -DWEFT_NCCL=OFF, ranks exchange their tensors through the CPU.
  find_library(WEFT_NCCL nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
  target_compile_definitions(weft_cuda PRIVATE WEFT_HAS_NCCL=$<BOOL:${WEFT_NCCL}>)
  if(WEFT_NCCL)
    target_sources(weft_cuda PRIVATE cuda/nccl.cpp)
    target_link_libraries(weft_cuda PRIVATE ${WEFT_NCCL})
  endif()
endif()

if(WEFT_BUILD_GPU AND OpenCL_FOUND AND CLBlast_FOUND)
  weft_component(weft_opencl opencl/driver.cpp opencl/sequence.cpp)
  target_compile_definitions(weft_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_link_libraries(weft_opencl PRIVATE OpenCL::OpenCL clblast)
endif()
