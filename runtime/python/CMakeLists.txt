# The Python package: an extension on the public API, and the modules in sprat/. The build tree has it in python/.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             OPTIONAL_COMPONENTS Development.SABIModule)
set(nanobind_python ${Python_EXECUTABLE} CACHE FILEPATH "A Python that has nanobind")
execute_process(COMMAND ${nanobind_python} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/sprat)

# Built for Python 3.12 or later, it serves all of those.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(sprat_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN sprat ${sources})
set_target_properties(sprat_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(sprat_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sprat_python PRIVATE sprat Python::NumPy)
target_link_options(sprat_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
sprat_self_contained(sprat_python)

# With links, an edit to a module needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sprat sprat/*)
list(REMOVE_ITEM modules __pycache__)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sprat/${module} ${package}/${module} SYMBOLIC)
endforeach()
