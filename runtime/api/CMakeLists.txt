# libsprat.so: the C API around the whole runtime.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sprat SHARED ${sources})
add_library(sprat::sprat ALIAS sprat)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(sprat PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_compile_definitions(sprat PRIVATE SPRAT_VERSION="${PROJECT_VERSION}")
target_link_libraries(sprat PRIVATE sprat_runtime)
sprat_link_whole(sprat)
target_link_options(sprat PRIVATE LINKER:--version-script=${exports})
set_target_properties(sprat PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                       LINK_DEPENDS ${exports})
if(SPRAT_SANITIZE)
  return()  # A sanitizer's runtime comes with the program, and must see the calls into the C++ library.
endif()
target_link_options(sprat PRIVATE LINKER:--no-undefined)
sprat_self_contained(sprat)

# Objects pass between libsprat and the shared libraries under it, which use the process's operator new. So must it,
# though the rest of its C++ library is private. This stand-in for the system's is only linked against, and has no more.
set(allocation ${CMAKE_CURRENT_SOURCE_DIR}/allocation.map)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(sprat_host_allocation SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(sprat_host_allocation PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,libstdc++.a>)
target_link_options(sprat_host_allocation PRIVATE -static-libstdc++
                    LINKER:--version-script=${allocation},-soname,libstdc++.so.6)
set_target_properties(sprat_host_allocation PROPERTIES NO_SONAME ON LINK_DEPENDS ${allocation}
                                                       LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(sprat sprat_host_allocation)
target_link_libraries(sprat PRIVATE $<TARGET_FILE:sprat_host_allocation>)
