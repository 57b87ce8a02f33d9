// The part of RNN, GRU and LSTM that must go step by step. The input's product is a MatMul that comes before.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

struct Activation {
  enum class Kind : uint8_t {
    sigmoid,
    tanh,
    relu,
    softplus,
    softsign,
    // With `alpha`.
    leaky_relu,
    thresholded_relu,
    elu,
    // With `alpha` and `beta`.
    hard_sigmoid,
    affine,
    scaled_tanh,
  };

  Kind kind = Kind::tanh;
  float alpha = 0;
  float beta = 0;

  double operator()(double x) const;
  bool operator==(const Activation&) const = default;
};

// (projected [steps, batch, directions, gates * hidden], weights [directions, gates * hidden, hidden],
//  initial [states, batch, directions, hidden], lengths [batch][, extra [directions, ...]])
// gives [steps + states, batch, directions, hidden]: each step's output, which is 0 past a row's length, and then the
// final states. `extra` holds an LSTM's peepholes, or the bias that a GRU adds before a late reset.
struct Recurrence {
  enum class Cell : uint8_t { rnn, gru, lstm };
  enum class Direction : uint8_t { forward, reverse, bidirectional };

  Cell cell = Cell::rnn;
  Direction direction = Direction::forward;
  std::vector<Activation> activations;  // ONNX's f, g and h, as far as the cell has them, for each direction.
  std::optional<float> clip;            // Bounds the gates before their activations.
  bool late_reset = false;              // A GRU resets after the product.
  bool coupled = false;                 // An LSTM's forget gate is 1 less its input gate.

  int directions() const { return direction == Direction::bidirectional ? 2 : 1; }
  int gates() const { return cell == Cell::rnn ? 1 : (cell == Cell::gru ? 3 : 4); }
  int states() const { return cell == Cell::lstm ? 2 : 1; }
  int activations_a_direction() const { return static_cast<int>(cell) + 1; }
  // The position that a row of this length reads and writes in its step number `step`.
  int64_t position(int64_t which, int64_t step, int64_t length) const {
    return direction == Direction::reverse || which == 1 ? length - 1 - step : step;
  }

  std::string_view name() const;
  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Recurrence&) const = default;
};

// Throws if it is negative or above `steps`.
int64_t sequence_length(int64_t length, int64_t steps);

}  // namespace sprat
