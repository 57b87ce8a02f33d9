// Models that the tests of deadlines, limits and thread pools share.
#pragma once

#include <sprat/builder.hpp>
#include <sprat/custom.hpp>

#include "tests/api/checks.hpp"

namespace sprat::test {

// The operator "test.Hook" calls `hook`, and passes its input on.
inline Registry hooked(std::function<void()> hook) {
  Registry registry;
  const auto same_type = [](const Call& call) { return Types{call.type(0)}; };
  registry.add("test", "Hook", same_type, [hook = std::move(hook)](Run& run) {
    hook();
    const Span<float> values = run.input(0).values<float>();
    std::copy(values.begin(), values.end(), run.output<float>(0));
  });
  return registry;
}

// A Loop of "trips" trips that carries `x` through `step`. It gives the last value, then those of all trips if asked.
inline std::vector<Value> repeat(Builder& graph, const Value& x, const std::function<Value(Value)>& step,
                                 bool stacks = false) {
  Builder body = graph.body();
  body.input("", Element::i64, {});
  body.output("", body.input("", Element::boolean, {}));
  const Value next = step(body.input("", x.element(), x.shape()));
  body.output("", next);
  if (stacks) body.output("", node("Identity", {next}));
  return graph.add({"Loop", {graph.input("trips", Element::i64, {}), {}, x}, {{"body", body}}, stacks ? 2U : 1U});
}

inline constexpr int64_t endless = std::numeric_limits<int64_t>::max();

// Small whole numbers, so that sums of their products are exact in any order.
inline Floats small_numbers(int64_t count) {
  Floats numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<float>(i * i % 7 - 2);
  return numbers;
}

// x[rows, size] times a square matrix.
inline Builder product_graph(int64_t size) {
  Builder graph;
  const Value x = graph.input("x", Element::f32, {"rows", size});
  graph.output("y", node("MatMul", {x, graph.constant(small_numbers(size * size), {size, size})}));
  return graph;
}

inline Options on_threads(int threads) {
  Options options;
  options.threads = threads;
  return options;
}

}  // namespace sprat::test
