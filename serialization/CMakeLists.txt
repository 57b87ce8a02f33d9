find_package(Boost CONFIG REQUIRED)
find_package(flatbuffers CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

sprat_library(sprat_serialization *.cpp)
protobuf_generate(TARGET sprat_serialization PROTOS onnx/onnx.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR}
                  PROTOC_OUT_DIR ${generated} PROTOC_EXE ${SPRAT_PROTOC})  # Only a cross build names one.

set(index_schema ${CMAKE_CURRENT_SOURCE_DIR}/compiled/index.fbs)
set(index_header ${generated}/serialization/compiled/index_generated.h)
add_custom_command(OUTPUT ${index_header} DEPENDS ${index_schema}
                   COMMAND flatbuffers::flatc --cpp --cpp-std c++17 --gen-object-api  # Those objects are the fuzzer's.
                           -o ${generated}/serialization/compiled ${index_schema})
target_sources(sprat_serialization PRIVATE ${index_header})

# Of FlatBuffers and xxHash, only the headers are used.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(sprat_serialization SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR}
                           $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)

target_include_directories(sprat_serialization SYSTEM PUBLIC ${generated})
target_link_libraries(sprat_serialization PUBLIC sprat_graph protobuf::libprotobuf-lite PRIVATE Boost::headers)

if(SPRAT_SANITIZE)
  # Abseil was built by GCC, which names one of its templates as older Clangs do.
  target_compile_options(sprat_serialization PRIVATE -fclang-abi-compat=17
                                             PUBLIC -include${PROJECT_SOURCE_DIR}/cmake/prebuilt_abseil.h)
endif()
