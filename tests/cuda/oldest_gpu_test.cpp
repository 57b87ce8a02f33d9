// The simulated device is an H100, so no other test compiles for the oldest GPU that sprat supports.
#include <catch2/catch_test_macros.hpp>

#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/windows/pool.hpp"
#include "tests/cuda/bench.hpp"
#include "tests/cuda/networks.hpp"

namespace sprat::test {
namespace {

void check_on_sm80(const std::string& kernel, const Names& disabled, const Recipe& recipe) {
  const Simulator simulator;
  simulator->set_sm(80);
  check_gpu_kernel({.gpu = {.kernel = kernel, .precisions = {Element::f16}, .disabled = disabled}}, recipe);
}

Value pixels(Builder& b) { return transpose(b.input({1, 9, 10, 16}), {0, 3, 1, 2}); }

TEST_CASE("each kernel along lanes compiles for sm_80", "[simulated]") {
  const std::pair<std::string, Recipe> problems[] = {
      {"copy in tiles", [](Builder& b) { return transpose(b.input({70, 90}), {1, 0}); }},
      {"pointwise", [](Builder& b) { return apply(Function::gelu, b.input({100})); }},
      {"gather", [](Builder& b) { return emit(Gather{0}, {b.input({4, 8}), b.list({3, 0, 1, 1})}); }},
      {"normalize", [](Builder& b) { return emit(Normalize{1, 1e-5F}, {b.input({3, 300})}); }},
      {"softmax", [](Builder& b) { return emit(Softmax{1}, {b.input({3, 300})}); }},
      {"reduce", [](Builder& b) { return emit(Reduce{Reduce::Kind::mean, true}, {pixels(b), b.list({2, 3})}); }},
      {"pool", [](Builder& b) { return emit(Pool{Pool::Kind::max, square_window(3)}, {pixels(b)}); }},
      {"depthwise", [](Builder& b) { return emit(Conv{square_window(3), 16}, {pixels(b), b.weights({16, 1, 3, 3})}); }},
      {"resize", [](Builder& b) { return emit(Resize{{2, 3}, Resize::Mode::linear}, {pixels(b), b.list({14, 17})}); }}};
  for (const auto& [kernel, recipe] : problems) check_on_sm80(kernel, {}, recipe);
}

TEST_CASE("each kernel of products compiles for sm_80", "[simulated]") {
  const Names own{"cudnn", "cublas"};
  const Names plain{"cudnn", "cublas", "tensor-cores"};
  const auto product = [](int64_t count) {
    return [count](Builder& b) { return b.linear(b.input({count, 256}), 256); };
  };
  const auto attention = [](Builder& b) {
    const auto heads = [&] { return b.input({2, 200, 32}); };
    return emit(Attention{0.2F}, {relu(heads()), relu(heads()), relu(heads())});
  };
  check_on_sm80("mma", own, product(200));
  check_on_sm80("plain", plain, product(400));
  check_on_sm80("thin", own, product(1));
  check_on_sm80("mma", own, attention);
  check_on_sm80("plain", plain, attention);
}

}  // namespace
}  // namespace sprat::test
