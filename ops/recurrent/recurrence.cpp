// RNN, GRU and LSTM: the shape rule and reference of their recurrence, and their lowerings.
#include "ops/recurrent/recurrence.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/algebra/matmul.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

using Cell = Recurrence::Cell;
using Numbers = std::vector<double>;

// One row of the batch in one direction.
class Row {
 public:
  Row(const Recurrence& op, Tensors inputs, int64_t row, int64_t direction)
      : op_(op),
        inputs_(inputs),
        direction_(direction),
        size_(inputs[1].extents().back()),
        lanes_(inputs[0].extents()[1] * op.directions()),
        lane_(row * op.directions() + direction) {
    for (int state = 0; state < op.states(); ++state) {
      for (int64_t i = 0; i < size_; ++i) states_[state].push_back(inputs[2].get<double>(start(state) + i));
    }
  }

  void advance(int64_t position) {
    position_ = position;
    Numbers next(size_);
    const Numbers reset = op_.cell == Cell::gru && !op_.late_reset ? reset_state() : Numbers();
    for (int64_t i = 0; i < size_; ++i) {
      next[i] = op_.cell == Cell::rnn ? gate(0, 0, i) : (op_.cell == Cell::gru ? gru(i, reset) : lstm(i));
    }
    states_[0] = std::move(next);
  }

  void write(int state, const Tensor& output, int64_t position) const {
    for (int64_t i = 0; i < size_; ++i) output.set(start(position) + i, states_[state][i]);
  }

 private:
  int64_t start(int64_t position) const { return (position * lanes_ + lane_) * size_; }

  double projected(int gate, int64_t i) const {
    return inputs_[0].get<double>(start(position_) * op_.gates() + gate * size_ + i);
  }
  double product(int gate, int64_t i, const Numbers& state) const {
    const int64_t first = ((direction_ * op_.gates() + gate) * size_ + i) * size_;
    double sum = 0;
    for (int64_t j = 0; j < size_; ++j) sum += inputs_[1].get<double>(first + j) * state[j];
    return sum;
  }
  double extra(int part, int64_t i) const {
    return inputs_.size() > 4 ? inputs_[4].get<double>(direction_ * inputs_[4].extents()[1] + part * size_ + i) : 0;
  }
  const Activation& activation(int which) const {
    return op_.activations[direction_ * op_.activations_a_direction() + which];
  }
  double activate(int which, double x) const {
    return activation(which)(op_.clip ? std::clamp<double>(x, -*op_.clip, *op_.clip) : x);
  }
  double gate(int which, int gate, int64_t i, double addend = 0) const {
    return activate(which, projected(gate, i) + product(gate, i, states_[0]) + addend);
  }

  Numbers reset_state() const {
    Numbers reset = states_[0];
    for (int64_t i = 0; i < size_; ++i) reset[i] *= gate(0, 1, i);
    return reset;
  }

  double gru(int64_t i, const Numbers& reset) const {
    const double update = gate(0, 0, i);
    const double past =
        op_.late_reset ? gate(0, 1, i) * (product(2, i, states_[0]) + extra(0, i)) : product(2, i, reset);
    return (1 - update) * activate(1, projected(2, i) + past) + update * states_[0][i];
  }

  double lstm(int64_t i) {
    double& cell = states_[1][i];
    const auto peeping = [&](int index) { return gate(0, index, i, inputs_.size() > 4 ? extra(index, i) * cell : 0); };
    const double input = peeping(0);
    const double forget = op_.coupled ? 1 - input : peeping(2);
    cell = forget * cell + input * gate(1, 3, i);
    return peeping(1) * activation(2)(cell);
  }

  const Recurrence& op_;
  Tensors inputs_;
  int64_t direction_;
  int64_t size_;
  int64_t lanes_;
  int64_t lane_;
  int64_t position_ = 0;
  std::array<Numbers, 2> states_;
};

}  // namespace

double Activation::operator()(double x) const {
  // clang-format off
  switch (kind) {
    case Kind::sigmoid: return 1 / (1 + std::exp(-x));
    case Kind::tanh: return std::tanh(x);
    case Kind::relu: return std::max(x, 0.0);
    case Kind::softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case Kind::softsign: return x / (1 + std::abs(x));
    case Kind::leaky_relu: return x < 0 ? alpha * x : x;
    case Kind::thresholded_relu: return x < alpha ? 0 : x;
    case Kind::elu: return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::hard_sigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Kind::affine: return alpha * x + beta;
    default: return alpha * std::tanh(beta * x);
  }
  // clang-format on
}

int64_t sequence_length(int64_t length, int64_t steps) {
  require(length >= 0 && length <= steps, "a sequence's length is {}, but must be from 0 to {}", length, steps);
  return length;
}

std::string_view Recurrence::name() const { return cell == Cell::rnn ? "RNN" : (cell == Cell::gru ? "GRU" : "LSTM"); }

Fact Recurrence::infer(Facts inputs) const {
  const Fact& projected = inputs[0];
  require_same_element(inputs.first(3));
  require_float(projected);
  require_rank(projected, 4, "the projected input");
  require_rank(inputs[1], 3, "R");
  const Dim& batch = projected.shape[1];
  const Dim& hidden = inputs[1].shape[2];
  require_shape(inputs[1], {directions(), hidden * gates(), hidden}, "R");
  require_shape(projected, {projected.shape[0], batch, directions(), hidden * gates()}, "the projected input");
  require_shape(inputs[2], {states(), batch, directions(), hidden}, "the initial state");
  require_shape(inputs[3], {batch}, "sequence_lens");
  require(inputs[3].element == Element::i32, "sequence_lens is {}, but must be int32", inputs[3].element);
  if (inputs.size() > 4) {
    require_same_element(std::array{projected, inputs[4]});
    require_shape(inputs[4], {directions(), hidden * (cell == Cell::lstm ? 3 : 1)}, cell == Cell::lstm ? "P" : "B");
  }
  return {projected.element, {projected.shape[0] + states(), batch, directions(), hidden}};
}

void Recurrence::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  std::memset(output.bytes(), 0, output.byte_size());
  const int64_t steps = inputs[0].extents()[0];
  for (int64_t lane = 0; lane < inputs[3].count() * directions(); ++lane) {
    const int64_t length = sequence_length(inputs[3].get<int64_t>(lane / directions()), steps);
    Row row(*this, inputs, lane / directions(), lane % directions());
    for (int64_t step = 0; step < length; ++step) {
      const int64_t at = position(lane % directions(), step, length);
      row.advance(at);
      row.write(0, output, at);
    }
    for (int state = 0; state < states(); ++state) row.write(state, output, steps + state);
  }
}

namespace {

// With the defaults of the operator of that name.
Activation activation_named(std::string_view name) {
  using enum Activation::Kind;
  static constexpr std::pair<std::string_view, Activation> known[] = {
      {"sigmoid", {sigmoid}},
      {"tanh", {tanh}},
      {"relu", {relu}},
      {"softplus", {softplus}},
      {"softsign", {softsign}},
      {"leakyrelu", {leaky_relu, 0.01F}},
      {"thresholdedrelu", {thresholded_relu, 1}},
      {"elu", {elu, 1}},
      {"hardsigmoid", {hard_sigmoid, 0.2F, 0.5F}},
      {"affine", {affine, 1, 0}},
      {"scaledtanh", {scaled_tanh, 1, 1}},
  };
  for (const auto& [spelling, activation] : known) {
    if (absl::EqualsIgnoreCase(spelling, name)) return activation;
  }
  fail(ErrorCode::invalid, "the activation '{}' is not one that a recurrent layer may have", name);
}

// Each activation from `first` on takes the next number of the list, while there are any.
void hand_out(Arguments& call, std::string_view list, Activation::Kind first, float Activation::* parameter,
              std::vector<Activation>& activations) {
  if (!call.has(list)) return;
  const std::vector<float> numbers = call.reals(list);
  auto next = numbers.begin();
  for (Activation& activation : activations) {
    if (activation.kind >= first && next != numbers.end()) activation.*parameter = *next++;
  }
}

std::vector<Activation> read_activations(Arguments& call, const Recurrence& op) {
  using Kind = Activation::Kind;
  const int each = op.activations_a_direction();
  const int count = each * op.directions();
  std::vector<Activation> activations;
  if (!call.has("activations")) {
    for (int i = 0; i < count; ++i) activations.push_back({each > 1 && i % each == 0 ? Kind::sigmoid : Kind::tanh});
  } else {
    for (const std::string& name : call.strings("activations")) activations.push_back(activation_named(name));
  }
  // RNN's default lists two, whatever the direction.
  if (op.cell == Cell::rnn && activations.size() == 2) activations.resize(count);
  require(std::ssize(activations) == count, "there are {} activations, but must be {}", activations.size(), count);
  hand_out(call, "activation_alpha", Kind::leaky_relu, &Activation::alpha, activations);
  hand_out(call, "activation_beta", Kind::hard_sigmoid, &Activation::beta, activations);
  return activations;
}

Recurrence read_recurrence(Arguments& call, Cell cell) {
  Recurrence op{cell, call.choice<Recurrence::Direction>("direction", {"forward", "reverse", "bidirectional"})};
  op.activations = read_activations(call, op);
  if (call.has("clip")) op.clip = call.real("clip", 0);
  require(op.clip.value_or(0) >= 0, "clip is {}, but must not be negative", op.clip.value_or(0));
  op.late_reset = cell == Cell::gru && call.flag("linear_before_reset");
  op.coupled = cell == Cell::lstm && call.flag("input_forget");
  return op;
}

// As Recurrence takes them.
Value initial_states(Arguments& call, const Recurrence& op, const Dim& batch, const Dim& hidden, bool batch_first) {
  Values states;
  for (int state = 0; state < op.states(); ++state) {
    const Shape shape{1, batch, op.directions(), hidden};
    const Value given = call[5 + state];
    if (!given) {
      states.push_back(filled(call[0], 0, shape));
      continue;
    }
    require_shape(given.fact(), {shape[batch_first ? 1 : 2], shape[batch_first ? 2 : 1], hidden}, "an initial state");
    states.push_back(reshape(batch_first ? given : transpose(given, {1, 0, 2}), shape));
  }
  return emit(Concat{0}, states);
}

template <Cell cell>
Values lower_recurrent(Arguments& call) {
  const Recurrence op = read_recurrence(call, cell);
  const bool batch_first = call.flag("layout");
  const Value x = call[0];
  require_rank(x.fact(), 3, "X");
  require_rank(call[2].fact(), 3, "R");
  const Dim hidden = call.has("hidden_size") ? call.integer("hidden_size") : call[2].shape()[2];
  const Dim width = hidden * op.gates();
  const int directions = op.directions();
  require_shape(call[1].fact(), {directions, width, x.shape()[2]}, "W");

  Value projected = emit(MatMul{.transpose_b = true}, {x, reshape(call[1], {width * directions, x.shape()[2]})});
  Value extra = call[7];
  if (const Value bias = call[3]) {
    require_shape(bias.fact(), {directions, 2 * width}, "B");
    Value recurrent = slice(bias, 1, width, 2 * width);
    if (op.late_reset) {
      extra = slice(recurrent, 1, 2 * hidden, width);
      recurrent = emit(Concat{1}, {slice(recurrent, 1, 0, 2 * hidden), filled(x, 0, extra.shape())});
    }
    projected = projected + reshape(slice(bias, 1, 0, width) + recurrent, {width * directions});
  }
  projected = reshape(projected, {x.shape()[0], x.shape()[1], directions, width});
  if (batch_first) projected = transpose(projected, {1, 0, 2, 3});

  const Dim steps = projected.shape()[0];
  const Dim batch = projected.shape()[1];
  const Value lengths = call[4] ? call[4] : expand(cast(call.emitter().sizes({steps}), Element::i32), {batch});
  Values inputs{projected, call[2], initial_states(call, op, batch, hidden, batch_first), lengths};
  if (extra) inputs.push_back(extra);
  const Value all = emit(op, inputs);

  Values outputs{transpose(slice(all, 0, 0, steps), batch_first ? Extents{1, 0, 2, 3} : Extents{0, 2, 1, 3})};
  for (int state = 0; state < op.states(); ++state) {
    const Value last = reshape(slice(all, 0, steps + state, steps + state + 1), {batch, directions, hidden});
    outputs.push_back(batch_first ? last : transpose(last, {1, 0, 2}));
  }
  return outputs;
}

const Registered<Lowering> lowerings{
    {"GRU", 3, 6, Work::arithmetic, lower_recurrent<Cell::gru>},
    {"LSTM", 3, 8, Work::arithmetic, lower_recurrent<Cell::lstm>},
    {"RNN", 3, 6, Work::arithmetic, lower_recurrent<Cell::rnn>},
};

}  // namespace
}  // namespace sprat
