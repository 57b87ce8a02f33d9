#include "backends/cuda/epilogue.hpp"

#include <numeric>

#include "backends/cuda/device/epilogue.hpp"

namespace sprat::cuda {
namespace {

static_assert(EpilogueArguments::max_operands == Program::max_operands - 1);

int stride_of(const Strided& layout, int axis) {
  return layout.extents[axis] == 1 ? 0 : static_cast<int>(layout.strides[axis]);
}

}  // namespace

Epilogue::Epilogue(Binder& binder, std::optional<Program> program, const Extents& order, int64_t columns)
    : program_(std::move(program)), order_(order) {
  const Extents& extents = binder.output_extents();
  const int64_t innermost = extents[order.back()];
  columns_ = std::max(columns, innermost);
  rows_ = count_of(extents) / columns_;
  output_ = binder.output(order, columns_ == innermost ? Fit::rows : Fit::dense);
  pitch_ = as_operand(binder, output_).place.pitch;
  if (!program_) return;
  const int first_input = static_cast<int>(binder.facts().size()) - program_->operands;
  for (int operand = 1; operand < program_->operands; ++operand) {
    const View given = binder.input(first_input + operand);
    operands_.push_back(as_operand(binder, given.spread_to(extents)));
  }
}

std::optional<Epilogue::Operand> Epilogue::as_it_lies(const View& broadcast) const {
  const Strided ordered = broadcast.permuted(order_);
  // The rows may be cut in two at any axis, as an operand that is the same for each image or for each pixel needs.
  int64_t periods = 1;
  for (int axis = 0; axis < ordered.rank() && rows_ % periods == 0; periods *= ordered.extents[axis++]) {
    const auto matrix = ordered.reshaped({periods, rows_ / periods, columns_});
    if (!matrix || (stride_of(*matrix, 2) != 0 && stride_of(*matrix, 2) != 1)) continue;
    const MatrixOperand place{nullptr, divisor(rows_ / periods), stride_of(*matrix, 0), stride_of(*matrix, 1)};
    return Operand{broadcast, place, periods > 1, stride_of(*matrix, 2)};
  }
  return std::nullopt;
}

Epilogue::Operand Epilogue::as_operand(Binder& binder, const View& broadcast) const {
  if (const auto operand = as_it_lies(broadcast)) return *operand;
  return as_it_lies(binder.copied(broadcast, order_)).value();
}

int Epilogue::widest_vector() const {
  int64_t width = std::gcd(std::gcd(int64_t{8}, columns_), std::gcd(output_.offset, pitch_));
  for (const auto& [view, place, periodic, step] : operands_) {
    if (step == 1) width = std::gcd(std::gcd(width, view.offset), std::gcd(place.period_pitch, place.pitch));
  }
  return static_cast<int>(width);
}

std::string Epilogue::declaration(int done) const {
  std::string loads;
  std::string arguments = "values[i]";
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Operand& operand = operands_[i];
    loads += text("    float r{0}[N];\n    load_operand<{1}, {2}, {3}>(epilogue.operands[{0}], row, column, r{0});\n",
                  i, type_name(operand.view.element), operand.periodic, operand.step);
    arguments += text(", r{}[i]", i);
  }
  return text(R"({}
struct Finish {{
  template <int N>
  static SPRAT_DEVICE void store(const EpilogueArguments& epilogue, int row, int column, const float (&values)[N]) {{
{}    float results[N];
    SPRAT_UNROLL for (int i = 0; i < N; ++i) results[i] = compute({});
    store_result<{}>(epilogue, row, column, results);
  }}
}};
)",
              compute_function(program_.value_or(Program{.operands = 1}), done), loads, arguments,
              type_name(output_.element));
}

Task Epilogue::finishing_task(const View& sums, int done) const {
  const MatrixOperand place = as_it_lies(sums).value().place;
  const auto width = static_cast<int>(std::gcd(std::gcd(widest_vector(), place.pitch), sums.offset));
  Launch<FinishingArguments> launch;
  FinishingArguments& arguments = launch.arguments;
  arguments = {place, divisor(columns_ / width), static_cast<int>(rows_ * columns_ / width)};
  launch.reads(arguments.sums.data, sums);
  attach(launch, arguments.epilogue);
  const std::string function = text("finish_sums<{}, {}, Finish>", type_name(sums.element), width);
  return launch.task("epilogue", 0, {"epilogue.cuh", "FinishingArguments", function, declaration(done)},
                     grid_for(arguments.vectors));
}

}  // namespace sprat::cuda
