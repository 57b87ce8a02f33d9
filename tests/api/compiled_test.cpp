// Compiled files: saving a model, and loading it again in each way.
#include <cmath>
#include <sprat/builder.hpp>
#include <sprat/inside.hpp>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

namespace sprat::test {
namespace {

constexpr int64_t width = 192;

Floats waves(int64_t count, float pace) {
  Floats values(count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(pace * static_cast<float>(i));
  return values;
}

Builder layer(float pace = 1) {
  Builder graph;
  const Value x = graph.input("x", Element::f32, {"batch", width});
  const Value product = node("MatMul", {x, graph.constant(waves(width * width, pace), {width, width})});
  graph.output("y", product + graph.constant(waves(width, 3), {width}));
  return graph;
}

Floats answer_of(const Model& model, int64_t batch = 9) {
  const Floats x = waves(batch * width, 2);
  const Outputs outputs = model.run({view(x, {batch, width})});
  return contents(outputs[0]);
}

Options saveable() {
  Options options;
  options.saveable = true;
  return options;
}

std::string bytes_of(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

TEST_CASE("a built model is saved, and gives the same bits at any size", "[compiled]") {
  const TemporaryFolder folder;
  const Model built = layer().compile();
  layer().compile(saveable()).save(folder / "layer");
  const Model loaded = Model::load(folder / "layer");
  CHECK(to_string(loaded.inputs()[0]) == "float32[batch, 192]");
  for (const int64_t batch : {1, 9, 100}) CHECK(answer_of(loaded, batch) == answer_of(built, batch));
  CHECK(loaded.memory_use().weight_bytes >= width * width * sizeof(float));

  const auto compiled = summarize_compiled(folder / "layer");
  CHECK(compiled->packing_count == 1);
  CHECK(compiled->suits_this_cpu);
  check_error(ErrorCode::invalid, "saveable", [&] { built.save(folder / "other"); });
  check_error(ErrorCode::unsupported, "no longer has the nodes", [&] { Nodes(folder / "layer"); });
}

TEST_CASE("a file is compiled, but never onto itself", "[compiled]") {
  const TemporaryFolder folder;
  layer().save(folder / "layer.onnx");
  CHECK(summarize_compiled(folder / "layer.onnx") == nullptr);
  compile(folder / "layer.onnx", folder / "layer.sprat");
  CHECK(answer_of(Model::load(folder / "layer.sprat")) == answer_of(Model::load(folder / "layer.onnx")));

  std::filesystem::create_symlink("layer.onnx", folder / "link");
  check_error(ErrorCode::invalid, "read from", [&] { compile(folder / "link", folder / "layer.onnx"); });
  Options tuning;
  tuning.tune = true;
  check_error(ErrorCode::invalid, "needs runs", [&] { compile(folder / "link", folder / "tuned", tuning); });
}

TEST_CASE("a mapped file may be replaced by a rename, and a copied one may be overwritten", "[compiled]") {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder / "layer";
  const Floats wanted = answer_of(layer().compile());
  layer().compile(saveable()).save(file);
  const Model mapped = Model::load(file);
  layer(5).compile(saveable()).save(file);
  CHECK(answer_of(mapped) == wanted);

  Options copying;
  copying.copy_file = true;
  const Model copied = Model::load(file, copying);
  std::string bytes = bytes_of(file);
  const Model from_memory = Model::load_bytes(bytes.data(), bytes.size());
  bytes[bytes.size() - 1000] ^= 1;
  folder.write("layer", bytes);
  check_error(ErrorCode::invalid, "checksum", [&] { Model::load(file, copying); });
  check_error(ErrorCode::invalid, "checksum", [&] { Model::load_bytes(bytes.data(), bytes.size()); });

  folder.write("layer", "");
  bytes.assign(bytes.size(), 0);
  CHECK(answer_of(copied) == answer_of(layer(5).compile()));
  CHECK(answer_of(from_memory) == answer_of(copied));
}

}  // namespace
}  // namespace sprat::test
