file(GLOB sources CONFIGURE_DEPENDS *.cpp compile/*.cpp bind/*.cpp run/*.cpp quantizer/*.cpp)
add_library(sprat_runtime STATIC ${sources})
target_link_libraries(sprat_runtime PUBLIC sprat_backends sprat_graph sprat_serialization)

add_subdirectory(api)
if(SPRAT_PYTHON)
  add_subdirectory(python)
endif()
