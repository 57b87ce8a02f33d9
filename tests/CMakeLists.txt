find_package(Catch2 3 REQUIRED)

add_custom_target(sprat_tests)

# One program for each folder of the source, from the tests in the folder of the same name.
function(sprat_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(REMOVE_ITEM sources ${harness})
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  add_dependencies(sprat_tests ${folder}_tests)
  target_compile_options(${folder}_tests PRIVATE -O1 ${SPRAT_ONLY_ADDRESS_CHECKS})
  target_link_libraries(${folder}_tests PRIVATE Catch2::Catch2WithMain sprat_test_support ${ARGN})
  sprat_link_whole(${folder}_tests)
  add_test(NAME ${folder} COMMAND ${folder}_tests)
  set_tests_properties(${folder} PROPERTIES SKIP_RETURN_CODE 4)  # Catch2's, when every test was skipped.
endfunction()

# The tests of both backends share it. It needs the runtime, which the rest of the support does not.
file(GLOB harness CONFIGURE_DEPENDS backends/harness*.cpp backends/portable_leaves.cpp support/subject.cpp)
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
list(REMOVE_ITEM support ${harness})

sprat_library(sprat_test_support ${support})
target_compile_options(sprat_test_support PRIVATE -O1)
target_link_libraries(sprat_test_support PUBLIC sprat_graph Catch2::Catch2)

sprat_library(sprat_test_harness ${harness})
target_compile_options(sprat_test_harness PRIVATE -O1)
target_link_libraries(sprat_test_harness PUBLIC sprat_test_support sprat_runtime)

if(TARGET sprat_cuda)
  add_subdirectory(simulator)
  target_compile_definitions(sprat_test_harness PRIVATE SPRAT_SIMULATED_GPU="$<TARGET_FILE:sprat_simulated_gpu>")
  add_dependencies(sprat_test_harness sprat_simulated_gpu)
endif()

sprat_tests(ops sprat_serialization)
sprat_tests(graph sprat_graph)
sprat_tests(serialization sprat_serialization)
sprat_tests(backends sprat_test_harness)
sprat_tests(cuda sprat_test_harness)
sprat_tests(runtime sprat_test_harness)
set_source_files_properties(runtime/stored_graph_test.cpp serialization/compiled_names_test.cpp
                            PROPERTIES COMPILE_DEFINITIONS SPRAT_SOURCE="${PROJECT_SOURCE_DIR}")
sprat_tests(api sprat Threads::Threads)
# The public headers promise C99 and C++17.
target_sources(api_tests PRIVATE api/from_c.c api/builder_from_c.c)
set_target_properties(api_tests PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17)

add_subdirectory(fuzz)
