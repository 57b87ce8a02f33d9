find_package(absl REQUIRED)
find_package(spdlog REQUIRED)

sprat_library(sprat_ops *.cpp)
target_link_libraries(sprat_ops PUBLIC absl::inlined_vector PRIVATE spdlog::spdlog_header_only)
set_source_files_properties(core/log.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)

# At -O2, GCC vectorizes no loop of unknown length.
set_source_files_properties(pointwise_reference.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
