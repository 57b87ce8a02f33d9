# Builds under Clang's sanitizers, for `make sanitize` and `make fuzz`.

set(SPRAT_SANITIZE "" CACHE STRING "address, which includes undefined behaviour and the fuzzers; or thread")
if(NOT SPRAT_SANITIZE)
  return()
endif()

set(CMAKE_BUILD_TYPE Sanitize)
set(CMAKE_CXX_FLAGS_SANITIZE "-O1 -gline-tables-only -gdwarf-4 -fno-omit-frame-pointer -w")
# Abseil comes prebuilt, so its headers must not change its tables for a sanitizer.
add_compile_definitions(NDEBUG_SANITIZER HWY_IS_DEBUG_BUILD=0)

if(SPRAT_SANITIZE STREQUAL thread)
  add_compile_definitions(NDEBUG)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread -fno-sanitize-link-c++-runtime)  # The tests have their own operator new.
else()
  # Only assertions catch an index that is past the end of a container, but still inside its memory.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  # What guides the fuzzers. Tracing comparisons too would slow every kernel.
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
  # For the tests and the unrolled leaves, which would take minutes each to compile with every check.
  set(SPRAT_ONLY_ADDRESS_CHECKS -fno-sanitize=undefined -fno-sanitize-address-use-after-scope
      -fno-sanitize-coverage=inline-8bit-counters,pc-table -mllvm -asan-instrumentation-with-call-threshold=500)
endif()
