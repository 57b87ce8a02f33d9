# libsprat_simulated_gpu.so: a module with the real one's table, which needs no GPU.

find_package(Boost REQUIRED CONFIG COMPONENTS context)
find_package(nlohmann_json REQUIRED)

# The text that goes ahead of each kernel.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS machine.hpp builtins.cuh)
file(READ machine.hpp machine)
file(READ builtins.cuh builtins)
file(CONFIGURE OUTPUT simulator_prelude.inc CONTENT "R\"prelude(@machine@@builtins@)prelude\"\n" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sprat_simulated_gpu MODULE ${sources})
target_include_directories(sprat_simulated_gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sprat_simulated_gpu PRIVATE sprat_cuda_shared Boost::context nlohmann_json::nlohmann_json)
set_source_files_properties(compiler.cpp PROPERTIES COMPILE_DEFINITIONS SPRAT_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(sprat_simulated_gpu PRIVATE -static-libstdc++
                    LINKER:--version-script=${exports},--no-undefined,--as-needed,-z,nodelete)
set_target_properties(sprat_simulated_gpu PROPERTIES LINK_DEPENDS ${exports})
