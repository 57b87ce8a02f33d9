# libsprat_cuda.so, which libsprat loads on demand, and the part of it that the simulated device shares.

set(SPRAT_CUDA AUTO CACHE STRING "Build the CUDA module: ON, OFF, or AUTO for wherever its libraries are found")
set_property(CACHE SPRAT_CUDA PROPERTY STRINGS AUTO ON OFF)
if(NOT SPRAT_CUDA)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/find_cuda.cmake)
if(cuda_missing)
  if(NOT SPRAT_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "The CUDA module needs ${cuda_missing}")
  endif()
  message(STATUS "Skipping the CUDA module, which needs ${cuda_missing}")
  return()
endif()
message(STATUS "Building the CUDA module with CUDA ${CUDAToolkit_VERSION} and cuDNN ${cudnn_version}")

# All that works without a GPU. Nothing links to the driver, whose stub would otherwise get into an rpath.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sprat_cuda_shared OBJECT ${sources})
target_include_directories(sprat_cuda_shared SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR}
                                                    PRIVATE ${CUDNN_FRONTEND_INCLUDE_DIR})
target_link_libraries(sprat_cuda_shared PUBLIC sprat_ops CUDA::cudart_static ${CUDA_cublasLt_LIBRARY}
                                               ${CUDA_nvrtc_LIBRARY} ${CUDNN_LIBRARY})
target_compile_definitions(sprat_cuda_shared INTERFACE SPRAT_DRIVER_STUB="${CUDA_cuda_driver_LIBRARY}")
# Its time goes into cuDNN, and optimizing the frontend's headers takes minutes.
set_source_files_properties(cudnn_graph.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(GLOB sources CONFIGURE_DEPENDS real/*.cpp)
add_library(sprat_cuda MODULE ${sources})
target_link_libraries(sprat_cuda PRIVATE sprat_cuda_shared)
# It is never unloaded, because the CUDA runtime inside it cannot start twice.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(sprat_cuda PRIVATE -static-libstdc++
                    LINKER:--version-script=${exports},--no-undefined,--as-needed,--gc-sections,-z,nodelete)
set_target_properties(sprat_cuda PROPERTIES LINK_DEPENDS ${exports})

# Building the command builds the module too. The command's folder comes later.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies sprat_command sprat_cuda)
