add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE sprat::sprat)

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE sprat::sprat)
