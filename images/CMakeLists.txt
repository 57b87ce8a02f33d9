# The JPEG and PNG decoders. The command links them too, so they use nothing else of sprat.

if(SPRAT_CARRY)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)  # What is linked in need not be carried.
endif()
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

sprat_library(sprat_images *.cpp)
target_link_libraries(sprat_images PRIVATE JPEG::JPEG PNG::PNG)
