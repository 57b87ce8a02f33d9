// Loading and running through the C++ API.
#include <algorithm>
#include <array>
#include <future>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

namespace sprat::test {
namespace {

const Floats a{5, 7, 9, 11};
const Floats b{1, 2, 3, 4};
const View view_a = view(a, {2, 2});
const View view_b = view(b, {2, 2});

Model load(const Options& options = {}) {
  const std::string bytes = sum_and_difference();
  return Model::load_bytes(bytes.data(), bytes.size(), options);
}

TEST_CASE("Inputs go by name in any order, or by position") {
  const Model model = load();
  for (const Outputs& outputs : {model.run({{"b", view_b}, {"a", view_a}}), model.run({view_a, view_b})}) {
    REQUIRE(outputs.size() == 2);
    CHECK(contents(outputs["sum"]) == Floats{6, 9, 12, 15});
    CHECK(contents(outputs[1]) == Floats{4, 5, 6, 7});
    CHECK(to_string(outputs["difference"]) == "float32[2, 2]");
  }
  CHECK(a == Floats{5, 7, 9, 11});
}

TEST_CASE("Outputs outlive their model and later runs, and feed other runs") {
  const Tensor first = load().run({view_a, view_b})["sum"];
  const Model model = load();
  const Tensor second = model.run({first, view_b})["sum"];
  model.run({view_b, view_b});
  CHECK(contents(first) == Floats{6, 9, 12, 15});
  CHECK(contents(second) == Floats{7, 11, 15, 19});
}

TEST_CASE("Outputs go into the caller's memory, and no further than they reach") {
  Floats sum(5, -1);
  Floats difference(4);
  std::array outputs{Output(sum.data(), 20), Output(difference.data(), 16)};
  load().run_into({view_a, view_b}, outputs);
  CHECK(sum == Floats{6, 9, 12, 15, -1});
  CHECK(difference == Floats{4, 5, 6, 7});
  CHECK(to_string(outputs[0].result()) == "float32[2, 2]");
  CHECK(outputs[0].result().data() == sum.data());
}

TEST_CASE("Memory that cannot take an output is named, and the model still works") {
  const Model model = load();
  Floats sum(4);
  Floats difference(5, -1);
  const auto refuses = [&](const std::string& words, const Output& second) {
    std::array outputs{Output(sum.data(), 16), second};
    check_error(ErrorCode::invalid, words, [&] { model.run_into({view_a, view_b}, outputs); });
    CHECK(outputs[0].result().data() == nullptr);
  };
  refuses("16 bytes", {difference.data(), 15});
  refuses("16 bytes", {nullptr, 0});
  refuses("output 'difference'", {nullptr, 16});
  refuses("output 'difference'", {difference.data(), SIZE_MAX});
  refuses("GPU", {difference.data(), 16, Device::cuda});
  CHECK(difference == Floats(5, -1));

  std::array too_few{Output(sum.data(), 16)};
  check_error(ErrorCode::invalid, "the model has 2", [&] { model.run_into({view_a, view_b}, too_few); });
  CHECK(contents(model.run({view_a, view_b})[0]) == Floats{6, 9, 12, 15});
}

TEST_CASE("An empty batch needs no memory") {
  const View nothing(nullptr, Element::f32, {0, 2});
  CHECK(to_string(load().run({nothing, nothing})[0]) == "float32[0, 2]");
}

TEST_CASE("A loaded model needs its file no more") {
  const TemporaryFolder folder;
  const Model model = Model::load(folder.write("model.onnx", sum_and_difference()));
  folder.write("model.onnx", "");
  CHECK(contents(model.run({view_a, view_b})["sum"]) == Floats{6, 9, 12, 15});
}

TEST_CASE("Options reach the model") {
  const Model model = load({3, false, true});
  CHECK(model.threads() == 3);
  CHECK_FALSE(model.instruction_set().empty());
  CHECK(contents(model.run({view_a, view_b})["sum"]) == Floats{6, 9, 12, 15});
  CHECK(model.memory_use().arena_bytes >= model.memory_use().live_bytes);
  check_error(ErrorCode::invalid, "threads is -1", [] { load({-1}); });
}

TEST_CASE("Tuning and switches change no answer") {
  Options options;
  options.tune = true;
  options.workspace_bytes = 0;
  options.disabled = "graphs,cudnn";
  options.enabled = "branches";
  const Model model = load(options);
  CHECK(model.device() == "cpu");
  CHECK(contents(model.run({view_a, view_b})["sum"]) == Floats{6, 9, 12, 15});
}

TEST_CASE("An option that cannot be met is named") {
  const auto refuses = [](ErrorCode code, const std::string& words, auto field, auto value) {
    Options options;
    options.*field = value;
    check_error(code, words, [&] { load(options); });
  };
  refuses(ErrorCode::unsupported, "float16 needs a GPU", &Options::precision, Element::f16);
  refuses(ErrorCode::invalid, "not int8", &Options::precision, Element::i8);
  refuses(ErrorCode::invalid, "gpu is -1", &Options::gpu, -1);
  refuses(ErrorCode::invalid, "'fins' to disable", &Options::disabled, "graphs,fins");
  refuses(ErrorCode::invalid, "early-launch", &Options::enabled, "fins");
}

TEST_CASE("A GPU that is not there has an error code of its own") {
  Options options;
  options.device = Device::cuda;
  options.gpu = 1000;
  check_error(ErrorCode::device, "", [&] { load(options); });
}

TEST_CASE("Threads share one model, each with its own batch size") {
  const Model model = load();
  const auto count_right_runs = [&](int64_t batch) {
    const Floats x(2 * batch, static_cast<float>(batch));
    const Floats doubled(2 * batch, static_cast<float>(2 * batch));
    int right = 0;
    for (int run = 0; run < 200; ++run) {
      right += contents(model.run({view(x, {batch, 2}), view(x, {batch, 2})})["sum"]) == doubled ? 1 : 0;
    }
    return right;
  };
  std::vector<std::future<int>> callers;
  for (const int64_t batch : {1, 3, 100, 50'000}) {
    callers.push_back(std::async(std::launch::async, count_right_runs, batch));
  }
  for (auto& caller : callers) CHECK(caller.get() == 200);
}

TEST_CASE("A wrong input is named, and the model still works") {
  const Model model = load();
  const auto refuses = [&](const std::string& words, Span<Input> inputs) {
    check_error(ErrorCode::invalid, words, [&] { model.run(inputs); });
  };
  const std::vector<int32_t> integers(4);
  refuses("no input 'c'; the model has 'a' 'b'", {{"a", view_a}, {"c", view_b}});
  refuses("input 'a' is given twice", {view_a, {"a", view_b}});
  refuses("too many inputs", {view_a, view_b, view_b});
  refuses("'b'", {view_a});
  refuses("'b'", {view_a, view(integers, {2, 2})});
  refuses("'b'", {view_a, view(b, {4})});
  refuses("input 'b': the data of float32[2, 2] is null", {view_a, View(nullptr, Element::f32, {2, 2})});
  refuses("input 'b'", {view_a, View(b.data(), Element::f32, {-1, 2})});
  refuses("GPU", {view_a, view(b.data(), {2, 2}, Device::cuda)});
  refuses("aligned", {view_a, View(reinterpret_cast<const char*>(b.data()) + 1, Element::f32, {1, 2})});
  CHECK(contents(model.run({view_a, view_b})[0]) == Floats{6, 9, 12, 15});
}

TEST_CASE("A wrong output is named") {
  const Outputs outputs = load().run({view_a, view_b});
  check_error(ErrorCode::invalid, "no output 'total'; the model has 'sum' 'difference'", [&] { outputs["total"]; });
  check_error(ErrorCode::invalid, "no output 2", [&] { outputs[2]; });
  check_error(ErrorCode::invalid, "holds float32, not int64", [&] { outputs[0].values<int64_t>(); });
}

TEST_CASE("A summary tells what the file declares") {
  const Summary summary = load().summary();
  CHECK(summary.producer == "api_tests");
  CHECK(summary.ir_version == 8);
  CHECK(summary.metadata.at("colour") == "silver");
  CHECK(summary.opsets.begin()->second == 17);
  CHECK(summary.operators == std::map<std::string, int64_t>{{"Add", 1}, {"Sub", 1}});
  CHECK(summary.inputs.at(1).name == "b");
  CHECK(to_string(summary.inputs.at(1)) == "float32[batch, 2]");
  CHECK(summary.outputs.at(1).name == "difference");
  CHECK(summary.unsupported_operators.empty());
}

TEST_CASE("A model that cannot be loaded gives the reason's code") {
  const TemporaryFolder folder;
  const auto unknown = folder.write("unknown.onnx", sum_and_difference("Marinate"));
  check_error(ErrorCode::unsupported, "Marinate", [&] { Model::load(unknown); });
  check_error(ErrorCode::io, "absent.onnx", [&] { Model::load(folder / "absent.onnx"); });
  check_error(ErrorCode::invalid, "text.onnx", [&] { Model::load(folder.write("text.onnx", "not a model")); });
  CHECK(summarize(unknown).unsupported_operators == std::vector<std::string>{"Marinate"});
}

TEST_CASE("A profile accounts for the file's nodes") {
  std::vector<std::string> origins;
  for (const Step& step : load().profile({view_a, view_b})) {
    CHECK_FALSE(step.kernel.empty());
    CHECK(step.device == Device::cpu);
    CHECK(step.output == "float32[2, 2]");
    CHECK(step.precision == "f32");
    origins.insert(origins.end(), step.origins.begin(), step.origins.end());
  }
  std::sort(origins.begin(), origins.end());
  CHECK(origins == std::vector<std::string>{"difference_node", "sum_node"});
}

TEST_CASE("A log sink hears of a load, and is released when it is replaced") {
  const auto messages = std::make_shared<int>(0);
  set_log_sink([messages](LogLevel, std::string_view) { ++*messages; }, LogLevel::debug);
  load();
  CHECK(*messages > 0);
  set_log_sink({});
  CHECK(messages.use_count() == 1);
}

}  // namespace
}  // namespace sprat::test
