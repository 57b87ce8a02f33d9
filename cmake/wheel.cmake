# What scikit-build-core configures: only the extension, for the Python that runs it. The library and the command are
# those that `make` has built in $SPRAT_BUILD, so one build serves the wheels of all Pythons.

set(built $ENV{SPRAT_BUILD})
add_library(sprat SHARED IMPORTED)
set_target_properties(sprat PROPERTIES IMPORTED_LOCATION ${built}/lib/libsprat.so
                                       INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/runtime/include)

# Headers come from the conda environment. pip's lie at a new path each time, which would defeat ccache.
execute_process(COMMAND ${SPRAT_ENVIRONMENT}/bin/python -c "import numpy; print(numpy.get_include(), end='')"
                OUTPUT_VARIABLE Python_NumPy_INCLUDE_DIR COMMAND_ERROR_IS_FATAL ANY)
set(nanobind_python ${SPRAT_ENVIRONMENT}/bin/python CACHE FILEPATH "")

# Debian's pyconfig.h includes a file of the system's, where conda's compiler does not look.
add_compile_options(-idirafter/usr/include)

add_subdirectory(runtime/python)
set_target_properties(sprat_python PROPERTIES INSTALL_RPATH $ORIGIN/lib INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
install(TARGETS sprat_python DESTINATION sprat)
install(PROGRAMS tools/package/wheel/sprat DESTINATION ${SKBUILD_SCRIPTS_DIR})

function(sprat_install_component component prefix)
  install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" --install \"${built}\" --component ${component}
                                        --prefix \"${prefix}\" COMMAND_ERROR_IS_FATAL ANY)")
endfunction()
sprat_install_component(runtime ${SKBUILD_PLATLIB_DIR}/sprat)
sprat_install_component(licenses ${SKBUILD_PLATLIB_DIR}/sprat)
