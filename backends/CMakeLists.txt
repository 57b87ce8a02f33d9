find_package(absl REQUIRED)
find_package(dnnl 3.12 REQUIRED)
find_package(hwy REQUIRED)

sprat_library(sprat_backends *.cpp)
target_link_libraries(sprat_backends PUBLIC sprat_ops absl::function_ref Threads::Threads PRIVATE DNNL::dnnl hwy::hwy)

# On x86, GCC interleaves independent chains of instructions only if asked to.
set_source_files_properties(cpu/simd/pointwise.cpp cpu/simd/lanewise.cpp PROPERTIES COMPILE_OPTIONS
                            "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>")
