// LinearAttention: its shape rule, reference and lowering.
#include "ops/attention/linear.hpp"

#include "ops/attention/formulas.hpp"
#include "ops/core/counted.hpp"

namespace sprat {
namespace {

// The columns of a head's state never meet.
void follow_column(const LinearAttention& op, Tensors inputs, int64_t head, int64_t column, const Tensor& output) {
  const int64_t tokens = inputs[0].extents()[2];
  const int64_t sharers = inputs[0].extents()[3];
  const int64_t depth = inputs[0].extents()[4];
  const int64_t width = output.extents()[3];
  CountedVector<double> state(depth);
  const auto write = [&](int64_t row, double x) { output.set((head * output.extents()[2] + row) * width + column, x); };
  const auto write_state = [&](int64_t first) {
    for (int64_t i = 0; i < depth; ++i) write(first + i, state[i]);
  };
  const auto read_by = [&](const Tensor& vectors, int64_t which) {
    double sum = 0;
    for (int64_t i = 0; i < depth; ++i) sum += state[i] * vectors.get<double>(which * depth + i);
    return sum;
  };
  for (int64_t i = 0; i < depth; ++i) state[i] = inputs[3].get<double>((head * depth + i) * width + column);
  for (int64_t token = 0; token < tokens; ++token) {
    const int64_t at = head * tokens + token;
    for (int64_t i = 0; i < depth; ++i) state[i] *= inputs[4].get<double>(at * depth + i);
    auto news = inputs[2].get<double>(at * width + column);
    if (inputs.size() > 5) news = inputs[5].get<double>(at) * (news - read_by(inputs[1], at));
    for (int64_t i = 0; i < depth; ++i) state[i] += inputs[1].get<double>(at * depth + i) * news;
    for (int64_t s = 0; s < sharers; ++s) write(depth + token * sharers + s, read_by(inputs[0], at * sharers + s));
    if (op.keeps_history) write_state(depth + tokens * sharers + token * depth);
  }
  write_state(0);
}

}  // namespace

Fact LinearAttention::infer(Facts inputs) const {
  require_same_element(inputs);
  require_float(inputs[0]);
  require_rank(inputs[0], 5, "the queries");
  const Shape& q = inputs[0].shape;
  const Dim& width = inputs[2].dim(-1);
  require_shape(inputs[1], {q[0], q[1], q[2], q[4]}, "the keys");
  require_shape(inputs[2], {q[0], q[1], q[2], width}, "the values");
  require_shape(inputs[3], {q[0], q[1], q[4], width}, "past_state");
  require_shape(inputs[4], {q[0], q[1], q[2], q[4]}, "the decay");
  if (inputs.size() > 5) require_shape(inputs[5], {q[0], q[1], q[2], 1}, "beta");
  return {inputs[0].element, {q[0], q[1], q[4] + q[2] * (keeps_history ? q[3] + q[4] : q[3]), width}};
}

void LinearAttention::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  for (int64_t head = 0; head < output.extents()[0] * output.extents()[1]; ++head) {
    for (int64_t column = 0; column < output.extents()[3]; ++column) follow_column(*this, inputs, head, column, output);
  }
}

namespace {

// Each head `times` in a row.
Value repeated(Value heads, int64_t times) {
  if (times == 1) return heads;
  const Shape& shape = heads.shape();
  const Value apart = reshape(heads, {shape[0], shape[1], 1, shape[2], shape[3]});
  return reshape(expand(apart, {shape[0], shape[1], times, shape[2], shape[3]}),
                 {shape[0], shape[1] * times, shape[2], shape[3]});
}

// As the canonical operator takes them.
Values linear_inputs(Arguments& call) {
  const int64_t query_heads = head_count(call, "q_num_heads");
  const int64_t key_heads = head_count(call, "kv_num_heads");
  const bool own_value_heads = call.integer("v_num_heads", 0) != 0;
  const int64_t heads = own_value_heads ? head_count(call, "v_num_heads") : key_heads;
  require(query_heads % key_heads == 0 && heads % key_heads == 0 && (!own_value_heads || query_heads == key_heads),
          "{} query heads and {} value heads cannot share {} key heads", query_heads, heads, key_heads);
  const Value k = repeated(split_heads(widen(call[1]), key_heads), heads / key_heads);
  const Value v = split_heads(widen(call[2]), heads);
  const Shape& shape = k.shape();
  Value q = split_heads(widen(call[0]), query_heads);
  require_shape(q.fact(), {shape[0], query_heads, shape[2], shape[3]}, "the queries' heads");
  const float scale = call.real("scale", 0);
  q = repeated(scale != 0 ? q * scalar_like(q, scale) : over_root(q, shape[3]), heads / key_heads);
  q = transpose(reshape(q, {shape[0], heads, query_heads / key_heads, shape[2], shape[3]}), {0, 1, 3, 2, 4});

  const Value state = call[3] ? widen(call[3]) : filled(k, 0, {shape[0], heads, shape[3], v.shape()[3]});
  const Value factors = call[4] ? split_heads(compute(Function::exp, {widen(call[4])}), heads) : scalar_like(k, 1);
  Values inputs{q, k, v, state, expand(factors, shape)};
  if (call[5]) {
    inputs.push_back(expand(split_heads(widen(call[5]), call[5].fact().dim(-1)), {shape[0], heads, shape[2], 1}));
  }
  return inputs;
}

Values lower_linear_attention(Arguments& call) {
  enum class Rule : uint8_t { gated_delta, gated, delta, linear };
  const auto rule = call.choice<Rule>("update_rule", {"gated_delta", "gated", "delta", "linear"});
  require(bool(call[4]) == (rule == Rule::gated_delta || rule == Rule::gated),
          "decay must be given for the gated rules, and for no others");
  require(bool(call[5]) == (rule == Rule::gated_delta || rule == Rule::delta),
          "beta must be given for the delta rules, and for no others");
  call.ignore({"chunk_size"});
  const Values inputs = linear_inputs(call);
  const Value all = emit(LinearAttention{.keeps_history = call.output_count() > 2}, inputs);

  const Shape& q = inputs[0].shape();
  const Dim width = all.shape()[3];
  const Dim history = q[4] + q[2] * q[3];
  const auto by_token = [&](const Dim& begin, const Dim& rows) {
    const Value part = slice(all, 2, begin, begin + q[2] * rows);
    return transpose(reshape(part, {q[0], q[1], q[2], rows, width}), {0, 2, 1, 3, 4});
  };
  const Element stored = call[call[3] ? 3 : 0].element();
  const Value y = reshape(by_token(q[4], q[3]), {q[0], q[2], q[1] * q[3] * width});
  Values outputs{round_to(y, call[0].element()), round_to(slice(all, 2, 0, q[4]), stored)};
  if (call.output_count() > 2) outputs.push_back(round_to(by_token(history, q[4]), stored));
  return outputs;
}

const Registered<Lowering> lowerings{{"LinearAttention", 3, 6, Work::movement, lower_linear_attention}};

}  // namespace
}  // namespace sprat
