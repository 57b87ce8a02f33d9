find_package(Boost CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

sprat_library(sprat_serialization *.cpp)
protobuf_generate(TARGET sprat_serialization PROTOS onnx.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR}
                  PROTOC_OUT_DIR ${generated})
target_include_directories(sprat_serialization SYSTEM PUBLIC ${generated})
target_link_libraries(sprat_serialization PUBLIC sprat_graph protobuf::libprotobuf-lite PRIVATE Boost::headers)
