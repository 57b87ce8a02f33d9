find_package(Boost CONFIG REQUIRED)

sprat_library(sprat_graph *.cpp)
target_link_libraries(sprat_graph PUBLIC sprat_ops PRIVATE Boost::headers)

# At -O2, GCC vectorizes no loop of unknown length.
set_source_files_properties(passes/narrow.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
