sprat_library(sprat_graph *.cpp)
target_link_libraries(sprat_graph PUBLIC sprat_ops)
