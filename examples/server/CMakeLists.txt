# The inference server. It builds as a part of sprat, or on its own against an installed sprat.

cmake_minimum_required(VERSION 3.25)
project(sprat_server LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  find_package(sprat REQUIRED)
endif()
find_package(Boost 1.86 REQUIRED CONFIG COMPONENTS json url)
find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(command_line ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp ${CMAKE_CURRENT_SOURCE_DIR}/settings.cpp)
list(REMOVE_ITEM sources ${command_line})
add_library(sprat_serving STATIC ${sources})
target_compile_features(sprat_serving PUBLIC cxx_std_20)
target_link_libraries(sprat_serving PUBLIC sprat::sprat Boost::json Boost::url Threads::Threads)

add_executable(sprat_server ${command_line})
set_target_properties(sprat_server PROPERTIES OUTPUT_NAME sprat-server)
target_link_libraries(sprat_server PRIVATE sprat_serving CLI11::CLI11)
# CLI11 is a large template whose speed does not matter.
set_source_files_properties(settings.cpp PROPERTIES COMPILE_OPTIONS -O0)
