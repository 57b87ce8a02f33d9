// Elementwise functions of floats, alone or in chains.

#include "backends/cpu/arithmetic.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/sweep.hpp"
#include "backends/nest.hpp"

namespace sprat::cpu {
namespace {

View operand_view(Binder& binder, int index, const Extents& order) {
  const View given = binder.input(index);
  View view = given.spread_to(binder.output_extents());
  if (fits(view, order, Fit::lanes) || view.strides[order.back()] == 0) return view;
  Extents own_extents(view.rank() - given.rank(), 1);
  own_extents.insert(own_extents.end(), given.extents.begin(), given.extents.end());
  const View copy = binder.copied(given.spread_to(own_extents), order);
  return copy.spread_to(view.extents);
}

// Its rows are the passes of the outer loops, with long ones cut up so that threads can share them.
class Elementwise final : public Sweep {
 public:
  Elementwise(Binder& binder, Arithmetic arithmetic) : arithmetic_(std::move(arithmetic)) {
    constexpr int64_t longest_row = 2048;
    const Extents order = elementwise_order(binder);
    const View output = binder.output(order, Fit::lanes);
    std::vector<Strided> layouts{output};
    places_.push_back({output.buffer, output.offset});
    for (int i = 0; i < std::ssize(binder.facts()); ++i) {
      const View operand = operand_view(binder, i, order);
      binder.may_overwrite(operand);
      layouts.push_back(operand);
      places_.push_back({operand.buffer, operand.offset});
    }
    outer_ = Nest(layouts, order);
    columns_ = outer_.pop();
    pieces_ = divide_up(columns_.count, longest_row);
    if (pieces_ == 1) rows_ = outer_.pop();
    target = pieces_ == 1 ? matrix_of(output, order, columns_.count) : Matrix{nullptr, outer_.count() * pieces_};
    cycles = static_cast<double>(output.count()) * (0.2 + arithmetic_.cycles_an_element());
  }

  void run(Interval rows, Ends ends, std::byte* /*scratch*/) const override {
    const int64_t period = rows_.count * pieces_;
    for (int64_t row = rows.begin; row < rows.end;) {
      const Nest::Offsets offsets = outer_.offsets(row / period);
      const Interval some{row % period, std::min(period, row % period + rows.end - row)};
      const int64_t first_row = pieces_ == 1 ? some.begin : 0;
      const Interval columns =
          pieces_ == 1 ? Interval{0, columns_.count} : Interval{piece(some.begin).begin, piece(some.end - 1).end};
      const auto start = [&](size_t i) {
        return offsets[i] + first_row * rows_.strides[i] + columns.begin * columns_.strides[i];
      };
      Operands operands;
      for (size_t i = 1; i < places_.size(); ++i) {
        operands[i - 1] = {places_[i].data() + start(i), rows_.strides[i], columns_.strides[i] == 0};
      }
      arithmetic_.run(operands, (ends.target != nullptr ? ends.target : places_[0].data()) + start(0), rows_.strides[0],
                      pieces_ == 1 ? some.size() : 1, columns.size());
      row += some.size();
    }
  }

 private:
  struct Place {
    const Buffer* buffer;
    int64_t offset;

    float* data() const { return reinterpret_cast<float*>(buffer->data) + offset; }
  };

  Interval piece(int64_t index) const { return share_of(columns_.count, index, pieces_, 16); }

  Arithmetic arithmetic_;
  absl::InlinedVector<Place, 3> places_;  // The output, then the operands.
  Nest outer_;
  Nest::Loop rows_;
  Nest::Loop columns_;
  int64_t pieces_;
};

Offer pointwise_kernel(const Problem& problem, Device& device) {
  const std::optional<Program> program = problem.as_program();
  if (!program || problem.epilogue) return {};
  return Step{[arithmetic = Arithmetic(device.cpu.isa, *program)](Binder& binder) {
    binder.add(sweep_task({"pointwise"}, std::make_shared<Elementwise>(binder, arithmetic)));
  }};
}

const Registered<Kernel> kernels{{"cpu-pointwise", pointwise_kernel, Preference::first}};

}  // namespace
}  // namespace sprat::cpu
