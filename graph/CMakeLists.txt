find_package(Boost CONFIG REQUIRED)

sprat_library(sprat_graph *.cpp)
target_link_libraries(sprat_graph PUBLIC sprat_ops PRIVATE Boost::headers)
