find_package(absl REQUIRED)
find_package(dnnl 3.12 REQUIRED)
find_package(hwy REQUIRED)

sprat_library(sprat_backends *.cpp)
target_link_libraries(sprat_backends PUBLIC sprat_ops absl::function_ref Threads::Threads PRIVATE DNNL::dnnl hwy::hwy)
