// Small ONNX models, written field by field, and a folder to put files in.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace sprat::test {

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// One field of a protobuf message, by its number in onnx.proto.
inline std::string field(uint64_t number, uint64_t value) { return varint(number << 3) + varint(value); }
inline std::string field(uint64_t number, const std::string& bytes) {
  return varint((number << 3) | 2) + varint(bytes.size()) + bytes;
}

// A ValueInfoProto of type float32[batch, 2].
inline std::string pairs_named(const std::string& name) {
  const std::string shape = field(1, field(2, "batch")) + field(1, field(1, 2));
  return field(1, name) + field(2, field(1, field(1, 1) + field(2, shape)));
}

inline std::string node_on_a_and_b(const std::string& type, const std::string& output) {
  return field(1, "a") + field(1, "b") + field(2, output) + field(3, output + "_node") + field(4, type);
}

// sum = a + b and difference = a - b, all float32[batch, 2]. `adder` replaces the first operator.
inline std::string sum_and_difference(const std::string& adder = "Add") {
  const std::string nodes = field(1, node_on_a_and_b(adder, "sum")) + field(1, node_on_a_and_b("Sub", "difference"));
  const std::string inputs = field(11, pairs_named("a")) + field(11, pairs_named("b"));
  const std::string outputs = field(12, pairs_named("sum")) + field(12, pairs_named("difference"));
  const std::string ir_version = field(1, 8);
  const std::string producer = field(2, "api_tests");
  const std::string opset = field(8, field(2, 17));
  const std::string metadata = field(14, field(1, "colour") + field(2, "silver"));
  return ir_version + producer + field(7, nodes + inputs + outputs) + opset + metadata;
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "sprat-test-XXXXXX";
    if (!mkdtemp(pattern.data())) throw std::runtime_error("cannot make " + pattern);
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  std::filesystem::path write(const std::string& name, const std::string& contents) const {
    std::ofstream(path_ / name, std::ios::binary) << contents;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace sprat::test
