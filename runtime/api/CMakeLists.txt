# libsprat.so: the C API around the whole runtime.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sprat SHARED ${sources})
add_library(sprat::sprat ALIAS sprat)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(sprat PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_compile_definitions(sprat PRIVATE SPRAT_VERSION="${PROJECT_VERSION}")
target_link_libraries(sprat PRIVATE sprat_runtime)
target_link_options(sprat PRIVATE LINKER:--version-script=${exports},--no-undefined)
set_target_properties(sprat PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                       LINK_DEPENDS ${exports})
sprat_self_contained(sprat)
