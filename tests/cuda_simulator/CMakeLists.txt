# One library under NVIDIA's three names, for LD_LIBRARY_PATH. NVRTC is the real one.
add_library(cuda_simulator SHARED cublas_lt.cc cudnn.cc driver.cc kernels.cc)
target_compile_options(cuda_simulator PRIVATE -idirafter${CUDA_INCLUDE_DIR} -idirafter${CUDNN_INCLUDE_DIR})
set(compile "${CMAKE_CXX_COMPILER} -w -O1 -fwrapv -ffp-contract=off -shared -fPIC -x c++")
target_compile_definitions(cuda_simulator PRIVATE
                           "SIMULATOR_COMPILE=\"${compile} '${CMAKE_CURRENT_SOURCE_DIR}/kernel_shim.inc'\"")

file(STRINGS ${CUDA_INCLUDE_DIR}/cublas_api.h cublas REGEX "define CUBLAS_VER_MAJOR")
file(STRINGS ${CUDNN_INCLUDE_DIR}/cudnn_version.h cudnn REGEX "define CUDNN_MAJOR")
string(REGEX MATCH "[0-9]+" cublas "${cublas}")
string(REGEX MATCH "[0-9]+" cudnn "${cudnn}")
foreach(name libcuda.so.1 libcublasLt.so.${cublas} libcudnn.so.${cudnn})
  file(CREATE_LINK libcuda_simulator.so ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
