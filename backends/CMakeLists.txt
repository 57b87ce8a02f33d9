find_package(absl REQUIRED)
find_package(hwy REQUIRED)

sprat_library(sprat_backends cpu/*.cpp cuda/kernels/*.cpp)
# cuda/module is a library of its own, which is loaded on demand.
file(GLOB planning CONFIGURE_DEPENDS *.cpp cuda/*.cpp)
file(GLOB device_headers CONFIGURE_DEPENDS cuda/device/* ../ops/sampling/bins.hpp)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake)
add_custom_command(OUTPUT device_headers.cpp DEPENDS ${device_headers} ${embed}
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=device_headers.cpp -P ${embed})
target_sources(sprat_backends PRIVATE ${planning} device_headers.cpp)
target_link_libraries(sprat_backends PUBLIC sprat_ops absl::function_ref Threads::Threads
                                     PRIVATE absl::strings hwy::hwy ${CMAKE_DL_LIBS})

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_package(dnnl 3.12 REQUIRED)
  target_link_libraries(sprat_backends PRIVATE DNNL::dnnl)
  set(left_out cpu/without_onednn.cpp)
else()
  set(left_out cpu/amx.cpp cpu/onednn.cpp cpu/kernels/onednn_conv.cpp)
endif()
set_source_files_properties(${left_out} PROPERTIES HEADER_FILE_ONLY ON)

# On x86, GCC interleaves independent chains of instructions only if asked to.
set_source_files_properties(cpu/simd/pointwise.cpp cpu/simd/lanewise.cpp PROPERTIES COMPILE_OPTIONS
                            "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>")

# Threads cut bands differently, and so pick different variants of a leaf. All must round alike.
set_source_files_properties(cpu/simd/cells.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# At -O2, GCC vectorizes no loop of unknown length.
set_source_files_properties(cpu/kernels/along_axis.cpp cpu/kernels/conversion.cpp cpu/kernels/gather.cpp
                            cpu/kernels/logic.cpp cpu/kernels/plain_matmul.cpp cpu/kernels/reduce.cpp
                            cpu/bytes/panels.cpp cpu/bytes/words.cpp cpu/gradients/integers.cpp cpu/multiply.cpp
                            cpu/panels.cpp cpu/ribbons.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Else it vectorizes no root, rounding or maximum of floats.
set_property(SOURCE cpu/kernels/logic.cpp cpu/kernels/reduce.cpp APPEND PROPERTY COMPILE_OPTIONS
             -fno-math-errno -fno-trapping-math)

# The geometry of regions and grids is evaluated as written, and so is requantization.
set_source_files_properties(cpu/kernels/regions.cpp cpu/simd/sampling.cpp cpu/simd/bytes.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

file(GLOB leaves cpu/simd/*.cpp)
set_property(SOURCE ${leaves} APPEND PROPERTY COMPILE_OPTIONS ${SPRAT_ONLY_ADDRESS_CHECKS})

add_subdirectory(cuda/module)
