// The quantizer's parts that no small model reaches through the public API.
#include <catch2/catch_test_macros.hpp>

#include "runtime/quantizer/draft.hpp"
#include "runtime/quantizer/rounding.hpp"
#include "serialization/onnx/reading/import.hpp"
#include "serialization/onnx/writing/parts.hpp"
#include "tests/support/folder.hpp"

namespace sprat::test {
namespace {

TEST_CASE("A draft that is too large for one file keeps its weights beside it", "[quantize]") {
  const std::vector weights{Tensor::of({1500}, std::vector(1500, 1.F)), Tensor::of({3}, std::vector(3, 2.F)),
                            Tensor::of({2000}, std::vector(2000, 3.F))};
  proto::Model model;
  model.set_ir_version(8);
  store_opsets(model, {{"", 17}});
  for (const Tensor& weight : weights) {
    add_initializer(*model.mutable_graph(), to_string(weight), weight);
    model.mutable_graph()->add_output()->set_name(to_string(weight));
  }
  const Folder folder;
  write_model(folder.path() / "model.onnx", model);

  const quantizer::Draft draft(folder.path() / "model.onnx", {});
  create_directory(folder.path() / "taken.onnx");
  CHECK_THROWS(draft.write(folder.path() / "taken.onnx", 1000));
  CHECK_FALSE(exists(folder.path() / "taken.onnx.data"));

  draft.write(folder.path() / "out.onnx", 1000);
  CHECK(file_size(folder.path() / "out.onnx") < 1000);
  CHECK(file_size(folder.path() / "out.onnx.data") == 8192 + 8000);
  const ImportedModel read = import_onnx(folder.path() / "out.onnx");
  for (size_t i = 0; i < weights.size(); ++i) CHECK(read.graph->outputs()[i].value.fact().constant == weights[i]);
}

TEST_CASE("Weights that lie on 16 levels keep their values in 4 bits", "[quantize]") {
  quantizer::Matrix matrix{1, 18};
  for (int code = 0; code < 16; ++code) matrix.values.push_back(0.5F * static_cast<float>(code - 3));
  matrix.values.insert(matrix.values.end(), {-30, -2});

  const auto [codes, scales, zeros] = quantizer::round_blocks(matrix, 16);
  CHECK(scales == Tensor::of<float>({1, 2}, {0.5, 2}));
  CHECK(zeros == Tensor::of<uint8_t>({1, 1}, {0xF3}));
  CHECK(codes == Tensor::of<uint8_t>({1, 2, 8}, {0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE,  //
                                                 0xE0, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}));
}

}  // namespace
}  // namespace sprat::test
