// Importing weights, in each way that ONNX stores them.
#include <fstream>

#include "serialization/onnx/reading/import.hpp"
#include "serialization/tensors/raw.hpp"
#include "tests/serialization/files.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {
namespace {

namespace fs = std::filesystem;

// A model whose output is a weight like `tensor`, stored in another file.
std::string external_model(const Tensor& tensor, const std::string& location, const std::string& offset = "0") {
  proto::Model model = new_model();
  proto::Tensor& stored = add_initializer(*model.mutable_graph(), "y", tensor);
  stored.clear_raw_data();
  stored.set_data_location(proto::Tensor::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
    proto::Entry& entry = *stored.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model.SerializeAsString();
}

TEST_CASE("large weights stay in the file until they are detached") {
  const Tensor weight = Random(1).tensor({1500, 1000});
  proto::Model model = new_model();
  add_initializer(*model.mutable_graph(), "y", weight);
  const Folder folder;
  const Tensor mapped = first_output(import_onnx(folder.write("model.onnx", model.SerializeAsString())));
  CHECK(mapped.is_mapped());
  mapped.evict();
  CHECK(mapped == weight);

  const Tensor detached = mapped.detached();
  folder.write("model.onnx", "overwritten");
  CHECK(detached == weight);

  const Tensor from_bytes = first_output(import_model(model));
  CHECK_FALSE(from_bytes.is_mapped());
  CHECK(from_bytes == weight);
}

TEST_CASE("weights are read from typed fields") {
  for (const Element element : plain_elements) {
    const Tensor weight = Random(2).tensor({2, 3}, -100, 100, element);
    proto::Model model = new_model();
    proto::Tensor& stored = add_initializer(*model.mutable_graph(), "y", weight);
    stored.clear_raw_data();
    for (int i = 0; i < weight.count(); ++i) {
      if (element == Element::f32) {
        stored.add_float_data(weight.get<float>(i));
      } else if (element == Element::f64) {
        stored.add_double_data(weight.get<double>(i));
      } else if (element == Element::i64) {
        stored.add_int64_data(weight.get<int64_t>(i));
      } else if (element == Element::u32 || element == Element::u64) {
        stored.add_uint64_data(weight.get<uint64_t>(i));
      } else {
        stored.add_int32_data(is_narrow_float(element) ? weight.data<uint16_t>()[i] : weight.get<int32_t>(i));
      }
    }
    CHECK(first_output(import_model(model)) == weight);
  }
}

TEST_CASE("stored bytes are checked and made valid") {
  proto::Model model = new_model();
  proto::Tensor& stored = add_initializer(*model.mutable_graph(), "y", Tensor::of<uint8_t>({3}, {0, 2, 255}));
  stored.set_data_type(static_cast<int>(Element::boolean));
  CHECK(first_output(import_model(model)) == Tensor::of<bool>({3}, {false, true, true}));
  stored.set_dims(0, 4);
  CHECK_THROWS_WITH(import_model(model), "initializer 'y': bool[4] takes 4 bytes, but 3 are stored");
  stored.add_dims(int64_t{1} << 62);
  CHECK_THROWS_WITH(import_model(model), ContainsSubstring("overflows"));
}

TEST_CASE("a Constant node gives its value in any form") {
  proto::Model model = new_model();
  proto::Node& node = add_node(*model.mutable_graph(), "Constant", {}, {"y"});
  Tensor wanted;
  SECTION("tensor") {
    store(*add_attribute(node, "value", proto::Attribute::TENSOR).mutable_t(), wanted = two_floats(1, 2));
  }
  SECTION("float") {
    add_attribute(node, "value_float", proto::Attribute::FLOAT).set_f(1.5);
    wanted = Tensor::scalar(Element::f32, 1.5);
  }
  SECTION("int") {
    add_attribute(node, "value_int", proto::Attribute::INT).set_i(-3);
    wanted = Tensor::scalar(Element::i64, -3);
  }
  SECTION("floats") {
    add_attribute(node, "value_floats", proto::Attribute::FLOATS).add_floats(2);
    wanted = Tensor::of<float>({1}, {2});
  }
  SECTION("no ints") {
    add_attribute(node, "value_ints", proto::Attribute::INTS);
    wanted = Tensor::list({});
  }
  CHECK(first_output(import_model(model)) == wanted);
}

TEST_CASE("sparse weights are made dense") {
  proto::Model model = new_model();
  proto::SparseTensor& sparse = *model.mutable_graph()->add_sparse_initializer();
  sparse.mutable_values()->set_name("y");
  store(*sparse.mutable_values(), two_floats(5, 6));
  sparse.add_dims(2);
  sparse.add_dims(3);
  for (const Tensor& indices : {Tensor::list({1, 5}), Tensor::of<int64_t>({2, 2}, {0, 1, 1, 2})}) {
    store(*sparse.mutable_indices(), indices);
    CHECK(first_output(import_model(model)) == Tensor::of<float>({2, 3}, {0, 5, 0, 0, 0, 6}));
  }
  store(*sparse.mutable_indices(), Tensor::list({1, 6}));
  CHECK_THROWS_WITH(import_model(model), ContainsSubstring("index 6"));
}

TEST_CASE("external data is read at any offset") {
  const Folder folder;
  const Tensor weight = Random(3).tensor({100, 100});
  for (const size_t offset : {size_t{3}, (size_t{1} << 32) + 1}) {
    std::ofstream(folder.write("data/w.bin", ""), std::ios::binary).seekp(static_cast<std::streamoff>(offset))
        << raw_bytes(weight);
    const fs::path model = folder.write("model.onnx", external_model(weight, "data/w.bin", std::to_string(offset)));
    CHECK(first_output(import_onnx(model)) == weight);
  }
}

TEST_CASE("external data must be whole, and beside the model") {
  const Folder folder;
  const Tensor weight = two_floats(1, 2);
  const fs::path outside = folder.write("outside.bin", raw_bytes(weight));
  folder.write("model/w.bin", raw_bytes(weight));
  fs::create_symlink(outside, folder.path() / "model/link.bin");
  const auto import_from = [&](const std::string& location, const std::string& offset = "0") {
    return import_onnx(folder.write("model/model.onnx", external_model(weight, location, offset)));
  };
  CHECK(first_output(import_from("./w.bin")) == weight);
  CHECK_THROWS_WITH(import_from("../outside.bin"), ContainsSubstring("model's folder"));
  CHECK_THROWS_WITH(import_from(outside), ContainsSubstring("model's folder"));
  CHECK_THROWS_WITH(import_from("link.bin"), ContainsSubstring("symbolic link"));
  CHECK_THROWS_WITH(import_from("absent.bin"), ContainsSubstring("external data 'absent.bin'"));
  CHECK_THROWS_WITH(import_from("w.bin", "1"), ContainsSubstring("cut short"));
  CHECK_THROWS_WITH(import_from("w.bin", "-1"), ContainsSubstring("offset '-1'"));

  const std::string bytes = external_model(weight, "w.bin");
  CHECK_THROWS_WITH(import_onnx(std::as_bytes(std::span(bytes))), ContainsSubstring("from its file"));
}

TEST_CASE("a model and its data may be links into one folder of blobs") {
  const Folder folder;
  folder.write("blobs/a", external_model(two_floats(1, 2), "model.onnx_data"));
  folder.write("blobs/b", raw_bytes(two_floats(1, 2)));
  const fs::path snapshot = folder.path() / "snapshots/main";
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/a", snapshot / "model.onnx");
  fs::create_symlink("../../blobs/b", snapshot / "model.onnx_data");
  CHECK(first_output(import_onnx(snapshot / "model.onnx")) == two_floats(1, 2));
}

}  // namespace
}  // namespace sprat::test
