# A service that knows sprat only as an installed package, and has a protobuf, an RE2 and an allocator of its own.
cmake_minimum_required(VERSION 3.16)
project(service LANGUAGES CXX)

find_package(sprat 0.1 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

protobuf_generate_cpp(messages headers request.proto)
add_executable(service service.cpp allocator.cpp ${messages})
target_include_directories(service PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(service PRIVATE sprat::sprat protobuf::libprotobuf PkgConfig::re2)
