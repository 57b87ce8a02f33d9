// Looking inside a model through the C++ API, and what the C API does with null arguments.
#include <algorithm>
#include <sprat/inside.hpp>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

namespace sprat::test {
namespace {

const Floats numbers{1, 2};
const View pair = view(numbers, {1, 2});

TEST_CASE("A tap becomes an output after the model's own") {
  const std::string bytes = sum_and_difference();
  Options options;
  options.taps = {"a", "sum"};
  const Outputs outputs = Model::load_bytes(bytes.data(), bytes.size(), options).run({pair, pair});
  REQUIRE(outputs.size() == 3);
  CHECK(contents(outputs["a"]) == numbers);
  options.taps = {"sums"};
  check_error(ErrorCode::invalid, "closest names are 'sum'",
              [&] { Model::load_bytes(bytes.data(), bytes.size(), options); });
}

TEST_CASE("An explanation outlives its model") {
  const std::string bytes = sum_and_difference();
  const Explanation explanation(Model::load_bytes(bytes.data(), bytes.size()), {pair, pair});
  REQUIRE(explanation.stages().size() == 1);
  const auto steps = steps_of(*explanation.stages()[0]);
  REQUIRE(steps.size() == 2);
  CHECK(std::string(steps[0]->operation) == "Add");
  CHECK(std::string(steps[0]->kernel) == "cpu-pointwise");
  CHECK(std::string(steps[0]->memory) == "output");
  CHECK(std::string(origins_of(*steps[0])[0]) == "sum_node");
}

TEST_CASE("A file's nodes can be listed, and its optimized graph written") {
  const TemporaryFolder folder;
  const auto file = folder.write("model.onnx", sum_and_difference());
  const Nodes nodes(file);
  REQUIRE(nodes.size() == 2);
  CHECK(std::string(nodes[1].operation) == "Sub");
  CHECK(std::string(inputs_of(nodes[1])[1]) == "b");
  CHECK(std::string(outputs_of(nodes[1])[0]) == "difference");
  write_optimized(file, folder / "out.onnx");
  CHECK(contents(Model::load(folder / "out.onnx").run({pair, pair})["sum"]) == Floats{2, 4});
}

TEST_CASE("The operators come with their opsets") {
  const auto all = operators();
  const auto* relu = std::find_if(all.begin(), all.end(), [](auto* each) { return each->name == std::string("Relu"); });
  REQUIRE(relu != all.end());
  CHECK((*relu)->oldest_opset == 6);
}

TEST_CASE("Looking inside refuses null arguments") {
  const sprat_explanation* explanation = nullptr;
  sprat_options options{};
  options.size = sizeof options;
  options.tap_count = 1;
  for (sprat_error* error :
       {sprat_operators_get(nullptr), sprat_nodes_read("model.onnx", nullptr), sprat_optimize(nullptr, nullptr, "out"),
        sprat_optimize("model.onnx", &options, "out"), sprat_model_explain(nullptr, nullptr, 0, &explanation)}) {
    check_error(ErrorCode::invalid, "is null", [&] { detail::check(error); });
  }
}

}  // namespace
}  // namespace sprat::test
