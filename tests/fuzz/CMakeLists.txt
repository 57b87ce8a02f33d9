# The fuzzers. Every build compiles them, so that they stay in step with the source; only `make fuzz` links them.

sprat_library(sprat_fuzzing choices.cpp exercise.cpp)
target_link_libraries(sprat_fuzzing PUBLIC sprat_runtime sprat_test_support)

function(sprat_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;LIBRARIES")
  if(SPRAT_SANITIZE STREQUAL address)
    add_executable(${name}_fuzzer)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    sprat_link_whole(${name}_fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT)
    target_compile_options(${name}_fuzzer PRIVATE -O0)
  endif()
  target_sources(${name}_fuzzer PRIVATE ${name}_fuzzer.cpp ${fuzzer_SOURCES})
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_fuzzer PRIVATE ${fuzzer_LIBRARIES})
endfunction()

sprat_fuzzer(onnx SOURCES onnx_mutator.cpp LIBRARIES sprat_fuzzing)
sprat_fuzzer(compiled SOURCES compiled_mutator.cpp LIBRARIES sprat_fuzzing)
sprat_fuzzer(npy LIBRARIES sprat_serialization)
sprat_fuzzer(server LIBRARIES sprat_serving sprat_test_support)

# FlatBuffers' own unpacking reads lists that are not aligned.
set_source_files_properties(compiled_mutator.cpp PROPERTIES COMPILE_OPTIONS "${SPRAT_ONLY_ADDRESS_CHECKS}")
