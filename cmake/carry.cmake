# Makes the library and the command independent of the conda environment in which they are built.
# That is done as they are linked, so the build tree has what is installed, and the tests run it.

include(CMakeDependentOption)

find_path(SPRAT_ENVIRONMENT conda-meta PATHS ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH NO_DEFAULT_PATH
          DOC "The conda environment that has sprat's libraries")
cmake_dependent_option(SPRAT_CARRY "Carry private copies of the environment's libraries" ON
                       "SPRAT_ENVIRONMENT;NOT SPRAT_SANITIZE" OFF)

# The target needs no newer C++ library than the host has, and takes its other libraries from lib/sprat.
function(sprat_self_contained target)
  target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL,--as-needed
                      $<$<CONFIG:Release>:LINKER:--strip-debug>)
  if(SPRAT_CARRY)
    add_dependencies(${target} sprat_backports)
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS $<TARGET_FILE:sprat_backports>)
    sprat_carry_for(${target})
  endif()
endfunction()

function(sprat_carry_for target)
  set(script ${PROJECT_SOURCE_DIR}/tools/package/carry.py)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${SPRAT_ENVIRONMENT}/bin
                             python ${script} ${SPRAT_ENVIRONMENT} ${PROJECT_BINARY_DIR} $<TARGET_FILE:${target}>)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  # The script sets the rpath, which installing must then leave alone.
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endfunction()

if(SPRAT_CARRY)
  add_library(sprat_backports SHARED ${PROJECT_SOURCE_DIR}/tools/package/backports.cpp)
  target_link_libraries(sprat_backports PRIVATE Threads::Threads)
  set_target_properties(sprat_backports PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sprat)
  sprat_carry_for(sprat_backports)
endif()
