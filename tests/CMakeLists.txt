find_package(Catch2 3 REQUIRED)

# One program for each folder of the source, from the tests in the folder of the same name.
function(sprat_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  target_compile_options(${folder}_tests PRIVATE -O1)
  target_link_libraries(${folder}_tests PRIVATE Catch2::Catch2WithMain sprat_test_support ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_tests)
endfunction()

sprat_library(sprat_test_support support/*.cpp)
target_compile_options(sprat_test_support PRIVATE -O1)
target_link_libraries(sprat_test_support PUBLIC sprat_graph Catch2::Catch2)

sprat_tests(ops sprat_ops)
sprat_tests(graph sprat_graph)
sprat_tests(serialization sprat_serialization)
sprat_tests(backends sprat_runtime)
sprat_tests(runtime sprat_runtime)
sprat_tests(api sprat Threads::Threads)
# The public headers promise C99 and C++17.
target_sources(api_tests PRIVATE api/from_c.c)
set_target_properties(api_tests PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17)
