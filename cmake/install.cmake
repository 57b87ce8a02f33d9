# What `cmake --install` and `cpack` lay out. No file names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)

set(staged ${PROJECT_BINARY_DIR}/staged)
set(documents share/doc/sprat)

# The component `runtime` is all that it takes to run.
set_target_properties(sprat_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS sprat_command DESTINATION bin COMPONENT runtime)
install(TARGETS sprat EXPORT sprat DESTINATION lib COMPONENT runtime INCLUDES DESTINATION include)
if(SPRAT_CARRY)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/sprat DESTINATION lib COMPONENT runtime)
endif()
if(TARGET sprat_cuda)
  set_target_properties(sprat_cuda PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
  install(TARGETS sprat_cuda DESTINATION lib COMPONENT runtime)
endif()

install(DIRECTORY runtime/include/sprat DESTINATION include)
install(EXPORT sprat NAMESPACE sprat:: FILE spratConfig.cmake DESTINATION lib/cmake/sprat)
write_basic_package_version_file(${staged}/spratConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${staged}/spratConfigVersion.cmake DESTINATION lib/cmake/sprat)
configure_file(cmake/sprat.pc.in ${staged}/sprat.pc @ONLY)
install(FILES ${staged}/sprat.pc DESTINATION lib/pkgconfig)

install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${documents})
install(DIRECTORY docs examples DESTINATION ${documents} PATTERN __pycache__ EXCLUDE)

function(sprat_install_completion shell folder name)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:sprat_command>\" completion ${shell}
                                OUTPUT_FILE \"${staged}/${name}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${staged}/${name} DESTINATION share/${folder})
endfunction()
sprat_install_completion(bash bash-completion/completions sprat)
sprat_install_completion(zsh zsh/site-functions _sprat)
sprat_install_completion(fish fish/vendor_completions.d sprat.fish)

if(SPRAT_CARRY)
  set(collect ${SPRAT_ENVIRONMENT}/bin/python ${PROJECT_SOURCE_DIR}/tools/package/licenses.py ${SPRAT_ENVIRONMENT}
              ${staged}/licenses)
  if(TARGET sprat_cuda)
    list(APPEND collect --cuda ${CUDAToolkit_BIN_DIR}/..)
  endif()
  install(CODE "file(REMOVE_RECURSE \"${staged}/licenses\")
                set(collect \"${collect}\")
                execute_process(COMMAND \${collect} COMMAND_ERROR_IS_FATAL ANY)" COMPONENT licenses)
  install(DIRECTORY ${staged}/licenses DESTINATION ${documents} COMPONENT licenses)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
