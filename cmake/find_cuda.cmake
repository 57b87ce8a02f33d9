# Finds the CUDA toolkit, cuDNN and cuDNN's frontend. Sets `cuda_missing` to the first that is not there.

find_package(CUDAToolkit 13.0 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDA_cublasLt_LIBRARY OR NOT CUDA_nvrtc_LIBRARY)
  set(cuda_missing "the CUDA toolkit, 13.0 or later, with cuBLAS and NVRTC (set CUDAToolkit_ROOT)")
  return()
endif()

# Distributions put cuDNN in the system's folders, which conda's compiler does not search.
find_path(CUDNN_INCLUDE_DIR cudnn_version.h HINTS ${CUDNN_ROOT}/include ${CUDAToolkit_INCLUDE_DIRS}
          PATHS /usr/include/x86_64-linux-gnu)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDNN_ROOT}/lib ${CUDAToolkit_LIBRARY_DIR}
             PATHS /usr/lib/x86_64-linux-gnu)
set(cudnn_version 0)
if(CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY)
  file(STRINGS ${CUDNN_INCLUDE_DIR}/cudnn_version.h lines REGEX "^#define CUDNN_(MAJOR|MINOR) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers . cudnn_version)
endif()
if(cudnn_version VERSION_LESS 9.14)
  set(cuda_missing "cuDNN 9.14 or later (set CUDNN_ROOT)")
  return()
endif()

# Its headers come in a Python wheel.
find_package(Python QUIET COMPONENTS Interpreter)
find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h HINTS ${Python_SITEARCH}/include)
if(NOT CUDNN_FRONTEND_INCLUDE_DIR)
  set(cuda_missing "the headers of nvidia-cudnn-frontend (set CUDNN_FRONTEND_INCLUDE_DIR)")
endif()
