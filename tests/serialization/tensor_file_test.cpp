// Reading and writing .npy and .pb files.
#include "serialization/tensors/file.hpp"

#include "tests/serialization/files.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {
namespace {

using namespace std::string_literals;

Tensor read_npy(const std::string& header, const std::string& elements, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return read_tensor(Folder().write("t.npy", "\x93NUMPY"s + version + '\0' + length + header + elements)).tensor;
}

TEST_CASE("tensors come back as they were written") {
  const Folder folder;
  Random random(1);
  for (const std::string name : {"t.npy", "t.pb"}) {
    for (const Element element : plain_elements) {
      if (element == Element::bf16 && name == "t.npy") continue;
      for (const Extents& extents : {Extents{}, Extents{3}, Extents{2, 0}, Extents{100, 3, 70}}) {
        const Tensor tensor = random.tensor(extents, -100, 100, element);
        write_tensor(folder.path() / name, {"logits", tensor});
        const NamedTensor read = read_tensor(folder.path() / name);
        CHECK(read.tensor == tensor);
        CHECK_FALSE(read.tensor.is_mapped());
        CHECK(read.name == (name == "t.pb" ? "logits" : ""));
      }
    }
  }
}

TEST_CASE(".npy files are read in any version, byte order and memory order") {
  for (const char version : {1, 2, 3}) {
    CHECK(read_npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n", "\0\1\0\4\0\2\0\5\0\3\1\0"s,
                   version) == Tensor::of<int16_t>({2, 3}, {1, 2, 3, 4, 5, 256}));
  }
  CHECK(read_npy(R"({"shape":(),"fortran_order":False,"descr":"|b1"})", "\7") == Tensor::scalar(Element::boolean, 1));
}

TEST_CASE("bad tensor files are refused") {
  const std::string rest = ", 'fortran_order': False, 'shape': (2,)}";
  CHECK_THROWS_WITH(read_npy("{'descr': '<f4'" + rest, "1234567"), ContainsSubstring("8 bytes are needed"));
  CHECK_THROWS_WITH(read_npy("{'descr': '<c8'" + rest, ""), ContainsSubstring("'<c8' is not supported"));
  CHECK_THROWS_WITH(read_npy("{'descr': [('a', '<f4')]" + rest, ""), ContainsSubstring("structured"));
  CHECK_THROWS_WITH(read_npy("{'descr': '<f4'}", ""), ContainsSubstring("no 'shape'"));
  CHECK_THROWS_WITH(read_npy("{}", "", 4), ContainsSubstring("version 4"));
  const Folder folder;
  CHECK_THROWS_WITH(read_tensor(folder.write("t.npy", "1, 2, 3")), ContainsSubstring("t.npy: this is not a .npy"));
  CHECK_THROWS_WITH(read_tensor(folder.write("t.pb", "\xff\xff")), ContainsSubstring("not an ONNX tensor"));
  CHECK_THROWS_WITH(read_tensor(folder.write("t.csv", "1, 2, 3")), ContainsSubstring(".npy or .pb"));
}

TEST_CASE("a failed write leaves nothing behind") {
  const Folder folder;
  std::filesystem::create_directory(folder.path() / "taken.npy");
  CHECK_THROWS_WITH(write_tensor(folder.path() / "taken.npy", {"", two_floats(1, 2)}),
                    ContainsSubstring("cannot write"));
  CHECK_THROWS_WITH(write_tensor(folder.path() / "absent/t.pb", {"", two_floats(1, 2)}),
                    ContainsSubstring("cannot create"));
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

}  // namespace
}  // namespace sprat::test
