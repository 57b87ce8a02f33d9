foreach(example classify cnn custom_operator detector generate gradient_step)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sprat::sprat)
endforeach()

add_subdirectory(server)
