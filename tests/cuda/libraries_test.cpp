// Calls to cuDNN and cuBLASLt through the table, against sums that are written out here.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <set>

#include "backends/cuda/module/failure.hpp"
#include "tests/cuda/bench.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using cuda::module::Activation;
using cuda::module::Array;
using cuda::module::Operation;
using cuda::module::Pointers;
using cuda::module::Range;
using Index = std::array<int64_t, 4>;

constexpr uint64_t ample_workspace = 64 << 20;

// `order` lists the axes from the outermost in. Each but the innermost is followed by `gap` unused elements.
Array laid_out(Element element, Index sizes, Index order = {0, 1, 2, 3}, int64_t gap = 0) {
  Array array{.element = element, .alignment = 256};
  int64_t stride = 1;
  for (int i = 3; i >= 0; --i) {
    array.sizes[order[i]] = sizes[order[i]];
    array.strides[order[i]] = stride;
    stride = stride * sizes[order[i]] + gap;
  }
  return array;
}

Array channels_last(Element element, Index sizes) { return laid_out(element, sizes, {0, 2, 3, 1}); }

// An array with random values.
struct Operand {
  Operand(const Array& array, uint64_t seed) : array(array) {
    if (!exists(array)) return;
    const int64_t last = offset({array.sizes[0] - 1, array.sizes[1] - 1, array.sizes[2] - 1, array.sizes[3] - 1});
    memory = Random(seed).tensor({last + 1}, -1, 1, array.element);
  }

  int64_t offset(Index at) const {
    int64_t offset = 0;
    for (int axis = 0; axis < 4; ++axis) offset += at[axis] % array.sizes[axis] * array.strides[axis];
    return offset;
  }
  double operator[](Index at) const { return memory ? memory.get<double>(offset(at)) : 0; }

  Array array;
  Tensor memory;
};

void for_each_index(const int64_t (&sizes)[4], const auto& visitor) {
  for (int64_t i = 0; i < sizes[0] * sizes[1] * sizes[2] * sizes[3]; ++i) {
    visitor(Index{i / sizes[3] / sizes[2] / sizes[1], i / sizes[3] / sizes[2] % sizes[1], i / sizes[3] % sizes[2],
                  i % sizes[3]});
  }
}

struct Problem {
  double convolution(Index at) const {
    const int64_t channels = op.w.sizes[1];
    const int64_t first = at[1] / (op.w.sizes[0] / op.groups) * channels;
    double sum = 0;
    for_each_index({1, channels, op.w.sizes[2], op.w.sizes[3]}, [&](Index k) {
      const int64_t row = at[2] * op.strides[0] + k[2] * op.dilations[0] - op.pads_before[0];
      const int64_t column = at[3] * op.strides[1] + k[3] * op.dilations[1] - op.pads_before[1];
      if (row < 0 || row >= op.x.sizes[2] || column < 0 || column >= op.x.sizes[3]) return;
      sum += x[{at[0], first + k[1], row, column}] * w[{at[1], k[1], k[2], k[3]}];
    });
    return sum;
  }

  double product(Index at) const {
    double sum = 0;
    for (int64_t k = 0; k < op.x.sizes[3]; ++k) sum += x[{at[0], at[1], at[2], k}] * w[{at[0], at[1], at[3], k}];
    return sum;
  }

  double attention(Index at) const {
    double sum = 0;
    double total = 0;
    for (int64_t key = 0; key < op.w.sizes[2]; ++key) {
      const Index score{at[0], at[1], at[2], key};
      const double weight = std::exp(op.scale * product(score) + addend[score]);
      sum += weight * v[{at[0], at[1], key, at[3]}];
      total += weight;
    }
    return sum / total;
  }

  double result(Index at) const {
    if (op.kind == Operation::Kind::attention) return attention(at);
    const double sum = (op.kind == Operation::Kind::product ? product(at) : convolution(at)) + addend[at] + bias[at];
    if (op.activation == Activation::relu) return std::max(sum, 0.);
    if (op.activation == Activation::clamp) return std::clamp<double>(sum, op.low, op.high);
    if (op.activation == Activation::silu) return sum / (1 + std::exp(-sum));
    return op.activation == Activation::gelu ? sum * (1 + std::erf(sum / std::sqrt(2.))) / 2 : sum;
  }

  // All of the output's memory, whose gaps must keep their values.
  Tensor expected() const {
    const Operand result_memory(op.y, 6);
    for_each_index(op.y.sizes, [&](Index at) { result_memory.memory.set(y.offset(at), result(at)); });
    return result_memory.memory;
  }

  Operation op;
  Operand x{op.x, 1}, w{op.w, 2}, v{op.v, 3}, addend{op.addend, 4}, bias{op.bias, 5}, y{op.y, 6};
};

using Tamper = std::function<void(Pointers& pointers, std::vector<Range>& ranges)>;

Tensor execute(Bench& bench, const Problem& problem, const Tamper& tamper = {}) {
  const auto plan = bench.gpu.plan(problem.op);
  INFO(bench.gpu.table().last_message());
  REQUIRE(plan);
  const auto workspace = bench.gpu.allocate(plan->facts.workspace_bytes);
  std::vector<Range> ranges{{workspace.get(), plan->facts.workspace_bytes, true}};
  std::vector<Tensor> uploaded;
  const auto upload = [&](const Operand& operand) -> void* {
    if (!operand.memory) return nullptr;
    const Tensor& tensor = uploaded.emplace_back(bench.upload(operand.memory));
    ranges.push_back({tensor.bytes(), tensor.byte_size(), &operand == &problem.y});
    return tensor.bytes();
  };
  Pointers pointers{upload(problem.x),    upload(problem.w), upload(problem.v), upload(problem.addend),
                    upload(problem.bias), upload(problem.y), workspace.get()};
  if (tamper) tamper(pointers, ranges);
  const cuda::module::Call call{&pointers, sizeof pointers, ranges.data(), ranges.size()};
  bench.gpu.check(bench.gpu.table().execute(bench.stream.handle(), plan->handle.get(), &call));
  return bench.download(uploaded.back());
}

void check_values(Bench& bench, const Problem& problem) {
  const Element element = problem.op.y.element;
  const double tolerance = element == Element::f32 ? 2e-5 : element == Element::f16 ? 4e-3 : 3e-2;
  check_close(execute(bench, problem), problem.expected(), tolerance);
}

// With a residual, a bias and ReLU.
Operation convolution(Element element) {
  return {.x = channels_last(element, {2, 16, 7, 5}),
          .w = channels_last(element, {24, 16, 3, 3}),
          .addend = channels_last(element, {2, 24, 7, 5}),
          .bias = laid_out(element, {1, 24, 1, 1}),
          .y = channels_last(element, {2, 24, 7, 5}),
          .pads_before = {1, 1},
          .pads_after = {1, 1},
          .activation = Activation::relu,
          .workspace_limit = ample_workspace};
}

Operation bare(Operation operation) {
  operation.addend = operation.bias = {};
  operation.activation = Activation::none;
  return operation;
}

// Likewise, and with gaps between rows and between matrices.
Operation product(Element element) {
  return {.kind = Operation::Kind::product,
          .x = laid_out(element, {1, 3, 5, 16}, {0, 1, 2, 3}, 8),
          .w = laid_out(element, {1, 1, 24, 16}),
          .addend = laid_out(element, {1, 3, 5, 24}),
          .bias = laid_out(element, {1, 1, 1, 24}),
          .y = laid_out(element, {1, 3, 5, 24}, {0, 1, 2, 3}, 16),
          .activation = Activation::relu,
          .workspace_limit = ample_workspace};
}

// Heads are interleaved, as projections leave them.
Operation attention(Element element) {
  return {.kind = Operation::Kind::attention,
          .x = laid_out(element, {2, 3, 5, 32}, {0, 2, 1, 3}),
          .w = laid_out(element, {2, 3, 24, 32}, {0, 2, 1, 3}, 8),
          .v = laid_out(element, {2, 3, 24, 32}),
          .y = laid_out(element, {2, 3, 5, 32}, {0, 2, 1, 3}),
          .scale = 0.3,
          .workspace_limit = ample_workspace};
}

// The names of all engines that qualify, up to a limit.
std::vector<std::string> engines_of(Bench& bench, Operation operation) {
  std::vector<std::string> names;
  for (; operation.engine < 64; ++operation.engine) {
    const auto plan = bench.gpu.plan(operation);
    if (!plan) break;
    CHECK(plan->facts.workspace_bytes <= operation.workspace_limit);
    names.emplace_back(plan->facts.engine);
  }
  return names;
}

std::string refusal_of(Bench& bench, const Operation& operation) {
  return bench.gpu.plan(operation) ? "" : bench.gpu.table().last_message();
}

TEST_CASE("cuDNN convolves with an addend, a bias and ReLU", "[libraries]") {
  Bench bench;
  check_values(bench, {convolution(GENERATE(Element::f32, Element::f16, Element::bf16))});
}

TEST_CASE("cuDNN convolves in groups, with uneven pads, strides and dilations", "[libraries]") {
  Bench bench;
  const Element element = GENERATE(Element::f32, Element::f16);
  const Index order = GENERATE(Index{0, 2, 3, 1}, Index{0, 1, 2, 3});
  check_values(bench, {{.x = laid_out(element, {2, 16, 10, 9}, order),
                        .w = laid_out(element, {32, 8, 3, 2}, order),
                        .y = laid_out(element, {2, 32, 5, 8}, order),
                        .groups = 2,
                        .pads_before = {0, 1},
                        .pads_after = {1, 0},
                        .strides = {2, 1},
                        .dilations = {1, 2},
                        .workspace_limit = ample_workspace}});
}

TEST_CASE("cuDNN's other activations need engines that are compiled", "[libraries]") {
  Bench bench;
  Operation operation = convolution(Element::f16);
  operation.activation = GENERATE(Activation::silu, Activation::gelu, Activation::clamp);
  operation.low = -0.5;
  operation.high = 2;
  CHECK_THAT(refusal_of(bench, operation), ContainsSubstring("cuDNN"));
  operation.may_compile = true;
  check_values(bench, {operation});
}

TEST_CASE("The simulated libraries' ReLU loses NaN, as a real one may", "[libraries]") {
  const Simulator simulator;
  Bench bench;
  const Element element = GENERATE(Element::f32, Element::f16);
  const Problem problem{GENERATE(true, false) ? convolution(element) : product(element)};
  problem.bias.memory.set(1, NAN);
  CHECK(execute(bench, problem).get<float>(1) == 0);
}

TEST_CASE("The libraries' descriptors carry the strides", "[libraries]") {
  Bench bench;
  Problem problem{bare(convolution(Element::f32))};
  const Tensor right = execute(bench, problem);
  problem.op.x = problem.x.array = laid_out(Element::f32, {2, 16, 7, 5}, {0, 3, 2, 1});
  check_values(bench, problem);
  CHECK(execute(bench, problem) != right);
}

TEST_CASE("cuDNN attends, with a mask that may be broadcast", "[libraries]") {
  Bench bench;
  Operation operation = attention(Element::f16);
  const Index mask = GENERATE(Index{}, Index{2, 3, 5, 24}, Index{2, 1, 1, 24});
  if (mask != Index{}) operation.addend = laid_out(Element::f16, mask);
  check_values(bench, {operation});
}

TEST_CASE("cuBLASLt multiplies batches, with an addend, a bias and ReLU", "[libraries]") {
  Bench bench;
  const Element element = GENERATE(Element::f32, Element::f16, Element::bf16);
  Operation operation = product(element);
  check_values(bench, {operation});
  operation.w = laid_out(element, {1, 3, 24, 16}, {0, 1, 3, 2}, 8);
  check_values(bench, {operation});
  operation.y.element = Element::f32;
  check_values(bench, {bare(operation)});
}

TEST_CASE("cuBLASLt multiplies vectors, whose idle strides mean nothing", "[libraries]") {
  Bench bench;
  const auto [rows, columns, depth] = GENERATE(std::array{1, 7, 5}, std::array{7, 1, 5}, std::array{7, 5, 1});
  const auto matrix = [](int64_t height, int64_t width) {
    return Array{Element::f32, {1, 1, height, width}, {0, 0, height > 1 ? width : 0, width > 1 ? 1 : 0}, 4};
  };
  check_values(bench, {{.kind = Operation::Kind::product,
                        .x = matrix(rows, depth),
                        .w = matrix(columns, depth),
                        .y = matrix(rows, columns)}});
}

TEST_CASE("Each engine that qualifies is another, and keeps to the workspace limit", "[libraries]") {
  Bench bench;
  Operation operation = GENERATE(bare(convolution(Element::f16)), product(Element::f16));
  const std::vector<std::string> all = engines_of(bench, operation);
  CHECK(all.size() > 1);
  CHECK(std::set(all.begin(), all.end()).size() > 1);
  operation.workspace_limit = 0;
  CHECK(engines_of(bench, operation).size() <= all.size());
}

TEST_CASE("cuDNN takes tensor cores for 16 bits, and never for f32", "[libraries]") {
  Bench bench;
  const Operation narrow = GENERATE(convolution(Element::f16), bare(convolution(Element::bf16)));
  CHECK_THAT(engines_of(bench, narrow).at(0), ContainsSubstring("tensor cores"));
  for (const Operation& wide : {convolution(Element::f32), bare(convolution(Element::f32))}) {
    const std::vector<std::string> names = engines_of(bench, wide);
    CHECK(!names.empty());
    for (const std::string& name : names) CHECK_THAT(name, !ContainsSubstring("tensor cores"));
  }
}

TEST_CASE("What a library would get wrong is refused", "[libraries]") {
  Bench bench;
  const auto changed = [&](Operation operation, const auto& change) {
    change(operation);
    return refusal_of(bench, operation);
  };
  const Operation matmul = product(Element::f16);
  CHECK_THAT(changed(matmul, [](auto& o) { o.activation = Activation::gelu; }), ContainsSubstring("exact"));
  CHECK_THAT(changed(matmul, [](auto& o) { o.bias.element = Element::f32; }), ContainsSubstring("bias must be"));
  CHECK_THAT(changed(matmul, [](auto& o) { o.x.strides[2] = 15; }), ContainsSubstring("overlap"));
  CHECK_THAT(changed(matmul, [](auto& o) { o.w.sizes[3] = 8; }), ContainsSubstring("needs an operand"));
  CHECK_THAT(changed(convolution(Element::f16), [](auto& o) { o.groups = 2; }), ContainsSubstring("groups"));
  CHECK_THAT(changed(convolution(Element::f16), [](auto& o) { o.y.sizes[2] = 6; }), ContainsSubstring("cuDNN"));
  CHECK_THAT(changed(convolution(Element::f16), [](auto& o) { o.x.alignment = 4; }), ContainsSubstring("aligned"));
  CHECK_THAT(changed(attention(Element::f16), [](auto& o) { o.v.strides[2] = 36; }), ContainsSubstring("aligned"));
  CHECK_THAT(changed(attention(Element::f16), [](auto& o) { o.scale = -1; }), ContainsSubstring("positive scale"));
  CHECK_THAT(refusal_of(bench, attention(Element::f32)), ContainsSubstring("TF32"));
}

TEST_CASE("The simulated libraries hold a call to its pointers and ranges", "[libraries]") {
  const Simulator simulator;
  Bench bench;
  const Problem problem{product(Element::f32)};
  const auto [tamper, message] = GENERATE(table<Tamper, const char*>({
      {[](Pointers& pointers, auto&) { pointers.bias = nullptr; }, "lacks a pointer"},
      {[](Pointers& pointers, auto&) { pointers.x = static_cast<const float*>(pointers.x) + 1; }, "not aligned"},
      {[](Pointers& pointers, auto&) { pointers.addend = pointers.y; }, "one of its inputs"},
      {[](Pointers&, auto& ranges) { --ranges[1].bytes; }, "reads"},
      {[](Pointers&, auto& ranges) { ranges.back().written = false; }, "writes"},
      {[](Pointers&, auto& ranges) { --ranges.front().bytes; }, "writes 1024 bytes"},
  }));
  CHECK_THROWS_WITH(execute(bench, problem, tamper), ContainsSubstring(message));
}

}  // namespace
}  // namespace sprat::test
