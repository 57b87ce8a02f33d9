find_package(absl REQUIRED)
find_package(re2 REQUIRED)
find_package(spdlog REQUIRED)

sprat_library(sprat_ops *.cpp)
target_link_libraries(sprat_ops PUBLIC absl::inlined_vector
                      PRIVATE absl::hash absl::hash_container_defaults absl::strings re2::re2 spdlog::spdlog_header_only sprat_images)
set_source_files_properties(core/log.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)

# At -O2, GCC vectorizes no loop of unknown length.
set_source_files_properties(indexing/nonzero.cpp ml/linear.cpp pointwise/cast.cpp pointwise/reference.cpp quantized/packing.cpp
                            quantized/quantize.cpp signal/fourier.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# The geometry of regions and boxes is evaluated as written.
set_source_files_properties(sampling/proposals.cpp sampling/regions.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
