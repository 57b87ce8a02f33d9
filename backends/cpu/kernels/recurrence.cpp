// The recurrence of RNN, GRU and LSTM. Threads take directions and rows of the batch, or else the columns of each step.

#include "ops/recurrent/recurrence.hpp"

#include <numeric>

#include "backends/cpu/multiplicand.hpp"
#include "backends/cpu/multiply.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/pointwise.hpp"

namespace sprat::cpu {
namespace {

using Cell = Recurrence::Cell;

// [directions, gates, 1, depth, columns]: a matrix for each gate.
Strided packing_layout(int gates, const Strided& weights) {
  const int64_t size = weights.extents[2];
  const Extents& strides = weights.strides;
  return {{weights.extents[0], gates, 1, size, size},
          {strides[0], size * strides[1], 0, strides[2], strides[1]},
          weights.offset};
}

// Empty if no leaf computes it.
std::optional<Pointwise> as_pointwise(const Activation& activation) {
  // clang-format off
  switch (activation.kind) {
    case Activation::Kind::sigmoid: return Pointwise{Function::sigmoid};
    case Activation::Kind::tanh: return Pointwise{Function::tanh};
    case Activation::Kind::relu: return Pointwise{Function::clamp, 0, std::numeric_limits<double>::infinity()};
    case Activation::Kind::softplus: return Pointwise{Function::softplus};
    case Activation::Kind::leaky_relu: return Pointwise{Function::leaky_relu, activation.alpha};
    case Activation::Kind::hard_sigmoid: return Pointwise{Function::hard_sigmoid, activation.alpha, activation.beta};
    default: return {};
  }
  // clang-format on
}

// What all threads share.
struct Layer {
  const Cpu& cpu;
  Recurrence op;
  PackedMatrices weights;
  NearMultiplier multiplier;
  View projected, initial, lengths, output;
  std::optional<View> extra;
  View memory;  // [directions, batch, slots * size]
  View order;   // [directions, batch]

  int64_t size() const { return output.extents[3]; }
  int64_t steps() const { return projected.extents[0]; }
  int64_t length(int64_t row) const { return lengths.data<int32_t>()[row]; }
};

// Some rows of the batch in one direction. They are kept longest first, so that those still running are the first few.
// Each has a slot of `size` floats for each of its states, one to spare, and one for each gate.
class Rows {
 public:
  enum Slot : uint8_t { state, cell, spare, first_gate };

  // `shares_columns` lets each product use all threads.
  Rows(const Layer& layer, int64_t direction, Interval rows, const Workspace& workspace, int thread,
       bool shares_columns)
      : layer_(layer),
        op_(layer.op),
        direction_(direction),
        size_(layer.size()),
        pitch_(layer.memory.extents[2]),
        memory_(layer.memory.data() + (direction * layer.memory.extents[1] + rows.begin) * pitch_),
        order_(layer.order.data<int64_t>() + direction * layer.memory.extents[1] + rows.begin, rows.size()),
        workspace_(workspace),
        thread_(thread),
        shares_columns_(shares_columns),
        running_(rows.size()) {
    std::iota(order_.begin(), order_.end(), rows.begin);
    std::ranges::sort(order_, std::greater(), [&](int64_t row) { return layer.length(row); });
  }

  void run() {
    for (int64_t i = 0; i < std::ssize(order_); ++i) {
      for (int s = 0; s < op_.states(); ++s) std::copy_n(at(layer_.initial, s, i), size_, slot(s, i));
    }
    const Stop* stop = Stop::current();
    for (; step_ < length(0) && (stop == nullptr || !stop->is_due()); ++step_) {
      while (length(running_ - 1) <= step_) --running_;
      for (int64_t i = 0; i < running_; ++i) {
        std::copy_n(at(layer_.projected, position(i), i), op_.gates() * size_, slot(first_gate, i));
      }
      op_.cell == Cell::rnn ? advance_rnn() : (op_.cell == Cell::gru ? advance_gru() : advance_lstm());
      for (int64_t i = 0; i < running_; ++i) std::copy_n(slot(state, i), size_, at(layer_.output, position(i), i));
    }
    for (int64_t i = 0; i < std::ssize(order_); ++i) {
      for (int64_t t = length(i); t < layer_.steps(); ++t) std::fill_n(at(layer_.output, t, i), size_, 0.0F);
      for (int s = 0; s < op_.states(); ++s) std::copy_n(slot(s, i), size_, at(layer_.output, layer_.steps() + s, i));
    }
  }

 private:
  int64_t length(int64_t i) const { return layer_.length(order_[i]); }
  int64_t position(int64_t i) const { return op_.position(direction_, step_, length(i)); }
  float* slot(int index, int64_t i = 0) const { return memory_ + i * pitch_ + index * size_; }
  float* at(const View& view, int64_t position, int64_t i) const {
    return view.data() + position * view.strides[0] + order_[i] * view.strides[1] + direction_ * view.strides[2];
  }
  Operand read(int index) const { return {slot(index), pitch_}; }
  const float* extra() const { return layer_.extra->data() + direction_ * layer_.extra->extents[1]; }

  void advance_rnn() const {
    add_products(state, {0, 1});
    activate_gates(0, first_gate, 1);
    for (int64_t i = 0; i < running_; ++i) std::copy_n(slot(first_gate, i), size_, slot(state, i));
  }

  void advance_gru() const {
    enum : uint8_t { update = first_gate, reset, fresh, past };
    add_products(state, {0, op_.late_reset ? 3 : 2});
    activate_gates(0, update, 2);
    if (op_.late_reset) {
      add_product_of(fresh, read(reset), read(past));
    } else {
      compute({Function::mul}, spare, read(reset), read(state));
      add_products(spare, {2, 3});
    }
    activate_gates(1, fresh, 1);
    compute({Function::sub}, spare, read(state), read(fresh));
    compute({Function::mul}, spare, read(spare), read(update));
    compute({Function::add}, state, read(spare), read(fresh));
  }

  void advance_lstm() const {
    enum : uint8_t { input = first_gate, output, forget, fresh };
    static constexpr float one = 1;
    const auto peep = [&](int gate) {
      if (layer_.extra) add_product_of(gate, {extra() + (gate - first_gate) * size_}, read(cell));
      if (layer_.extra) activate_gates(0, gate, 1);
    };
    add_products(state, {0, 4});
    if (!layer_.extra) activate_gates(0, input, 3);
    peep(input);
    peep(forget);
    if (op_.coupled) compute({Function::sub}, forget, {&one, 0, true}, read(input));
    activate_gates(1, fresh, 1);
    compute({Function::mul}, cell, read(cell), read(forget));
    add_product_of(cell, read(input), read(fresh));
    peep(output);
    activate(2, spare, cell, 1);
    compute({Function::mul}, state, read(output), read(spare));
  }

  void compute(const Pointwise& op, int target, Operand a, Operand b = {}, int slots = 1) const {
    pointwise_leaf(layer_.cpu.isa, op.function)({a, b, slot(target), pitch_, running_, slots * size_,
                                                 static_cast<float>(op.alpha), static_cast<float>(op.beta)});
  }

  void add_product_of(int target, Operand a, Operand b) const {
    compute({Function::mul}, spare, a, b);
    compute({Function::add}, target, read(target), read(spare));
  }

  void activate(int which, int target, int source, int slots) const {
    const Activation& activation = op_.activations[direction_ * op_.activations_a_direction() + which];
    if (const auto op = as_pointwise(activation)) return compute(*op, target, read(source), {}, slots);
    for (int64_t i = 0; i < running_; ++i) {
      std::transform(slot(source, i), slot(source + slots, i), slot(target, i), activation);
    }
  }

  void activate_gates(int which, int first, int slots) const {
    if (op_.clip) compute({Function::clamp, -*op_.clip, *op_.clip}, first, read(first), {}, slots);
    activate(which, first, first, slots);
  }

  // Where a gate's product goes. Before a late reset it is kept apart, in the slot that follows.
  Finish finish_of(int gate) const {
    float* sums = slot(first_gate + gate);
    if (!op_.late_reset || gate < 2) return {.target = sums, .pitch = pitch_, .addend = sums, .addend_pitch = pitch_};
    return {.target = sums + size_, .pitch = pitch_, .bias = layer_.extra ? extra() : nullptr};
  }

  // Adds to each of these gates the product of a slot and its weights.
  void add_products(int source, Interval gates) const {
    const int64_t panels = layer_.weights.shape.count();
    const auto multiply_share = [&](Interval share, int thread) {
      for (int64_t index = share.begin / panels; index * panels < share.end; ++index) {
        const auto gate = static_cast<int>(gates.begin + index);
        const Interval some = share.shifted(-index * panels);
        layer_.multiplier.multiply(slot(source), pitch_, running_, layer_.weights[direction_ * op_.gates() + gate],
                                   {std::max<int64_t>(some.begin, 0), std::min(some.end, panels)}, finish_of(gate),
                                   workspace_.scratch(thread));
      }
    };
    if (!shares_columns_) return multiply_share({0, gates.size() * panels}, thread_);
    const auto weights = static_cast<double>(gates.size() * size_ * size_);
    parallel(workspace_.executor, weights * static_cast<double>(running_ + 1) / 32, gates.size() * panels,
             multiply_share);
  }

  const Layer& layer_;
  const Recurrence& op_;
  int64_t direction_;
  int64_t size_;
  int64_t pitch_;
  float* memory_;
  std::span<int64_t> order_;
  const Workspace& workspace_;
  int thread_;
  bool shares_columns_;
  int64_t running_;
  int64_t step_ = 0;
};

Layer arrange(Binder& binder, const Cpu& cpu, const Recurrence& op, const PackedMatrices& weights) {
  const Extents& extents = binder.output_extents();
  const Extents lanes{op.directions(), extents[1]};
  return {cpu,
          op,
          weights,
          NearMultiplier(cpu, weights.shape),
          binder.input(0, all_axes(4), Fit::lanes),
          binder.input(2, all_axes(4), Fit::lanes),
          binder.input(3, {0}, Fit::dense),
          binder.output(all_axes(4), Fit::lanes),
          binder.facts().size() > 4 ? std::optional(binder.input(4, {0, 1}, Fit::dense)) : std::nullopt,
          binder.floats({lanes[0], lanes[1], (Rows::first_gate + 4) * extents[3]}),
          binder.temporary(Element::i64, lanes, {0, 1})};
}

void bind_recurrence(Binder& binder, const Cpu& cpu, const Recurrence& op, const PackedMatrices& weights) {
  constexpr int64_t least_rows = 2;  // Of a thread that fetches all the weights for them.
  const Layer layer = arrange(binder, cpu, op, weights);
  const int64_t batch = layer.output.extents[1];
  const int64_t bands = std::clamp<int64_t>(batch / least_rows, 1, divide_up(binder.threads(), op.directions()));
  const int64_t parts = bands * op.directions();
  const int64_t weight_bytes = op.gates() * weights.shape.floats() * static_cast<int64_t>(sizeof(float));
  // Weights that one core's cache cannot hold may fit in those of all.
  const bool shares_columns = parts == 1 || (parts < binder.threads() && weight_bytes > cpu.l2_bytes);
  const double flops = 2 * static_cast<double>(layer.projected.count()) * static_cast<double>(layer.size());

  binder.add(
      {"recurrence", flops, NearMultiplier::scratch_bytes(weights.shape, batch), [=](const Workspace& workspace) {
         for (int64_t row = 0; row < batch; ++row) sequence_length(layer.length(row), layer.steps());
         const auto run = [&](Interval share, int thread) {
           for (int64_t part = share.begin; part < share.end; ++part) {
             Rows(layer, part / bands, share_of(batch, part % bands, bands), workspace, thread, shares_columns).run();
           }
         };
         shares_columns ? run({0, parts}, 0) : parallel(workspace.executor, flops / 16, parts, run);
       }});
}

Offer recurrence_kernel(const Problem& problem, Device& device) {
  const auto* recurrence = problem.as_f32<Recurrence>();
  if (recurrence == nullptr || problem.epilogue) return {};
  const Multiplicand weights(device, problem, std::bind_front(packing_layout, recurrence->gates()),
                             Multiplicand::Products::plain);
  return weights.step([&cpu = device.cpu, op = *recurrence](Binder& binder, const PackedMatrices& right) {
    bind_recurrence(binder, cpu, op, right);
  });
}

const Registered<Kernel> kernels{{"cpu-recurrence", recurrence_kernel}};

}  // namespace
}  // namespace sprat::cpu
