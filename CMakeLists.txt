cmake_minimum_required(VERSION 3.25)
project(sprat VERSION 0.1.0 DESCRIPTION "An inference runtime for neural networks" LANGUAGES C CXX)

option(SPRAT_TESTS "Build the tests" ON)
option(SPRAT_PYTHON "Build the Python package" ON)

include(cmake/settings.cmake)
include(cmake/sanitize.cmake)
include(cmake/carry.cmake)

if(SKBUILD)
  include(cmake/wheel.cmake)
  return()
endif()

# Each folder may use only those above it.
add_subdirectory(images)
add_subdirectory(ops)
add_subdirectory(graph)
add_subdirectory(serialization)
add_subdirectory(backends)
add_subdirectory(runtime)
add_subdirectory(tools)
add_subdirectory(examples)

include(cmake/install.cmake)

if(SPRAT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
