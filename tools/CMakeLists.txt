# The `sprat` command. It uses only the public API and the image decoders.

find_package(CLI11 REQUIRED)
find_package(indicators REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(sprat_command ${sources})
set_target_properties(sprat_command PROPERTIES OUTPUT_NAME sprat)
target_include_directories(sprat_command PRIVATE command)
target_link_libraries(sprat_command PRIVATE sprat sprat_images CLI11::CLI11 indicators::indicators
                      nlohmann_json::nlohmann_json Threads::Threads)
if(NOT SPRAT_SANITIZE)
  sprat_self_contained(sprat_command)
endif()
# These are large templates whose speed does not matter.
set_source_files_properties(command/arguments/flags.cpp command/arguments/verbs.cpp command/json.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
