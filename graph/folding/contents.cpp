// Follows the contents of small integer tensors as expressions in sizes, so that shape arithmetic folds.
#include <algorithm>
#include <limits>

#include "graph/folding/fold.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"

namespace sprat {
namespace {

using Contents = std::optional<std::vector<Dim>>;

bool is_small(const Shape& shape) {
  const auto is_short = [](const Dim& dim) { return dim.is_known() && dim.value() <= max_symbolic_count; };
  if (!std::ranges::all_of(shape, is_short)) return false;
  double count = 1;
  for (const Dim& dim : shape) count *= static_cast<double>(dim.value());
  return count <= max_symbolic_count;
}

// An expression is taken to fit 32 bits, as the models that cast their sizes take it to.
bool fits(const Dim& dim, Element element) {
  if (element == Element::i64) return true;
  if (element == Element::boolean) return dim == 0 || dim == 1;
  return element == Element::i32 && (!dim.is_known() || dim.value() == static_cast<int32_t>(dim.value()));
}

// The operator only rearranges elements, so its own reference can tell where each one goes.
Contents rearranged(const Op& op, Facts inputs, const Fact& output) {
  const InputSet steering = op.as<Gather>() || op.as<GatherND>() ? InputSet::from(1) : op.shaping();
  std::vector<Dim> table;
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (steering.contains(i)) {
      if (!inputs[i].constant) return {};
      arguments.push_back(inputs[i].constant);
      continue;
    }
    const Contents dims = inputs[i].dims();
    if (!dims) return {};
    auto* places = arguments.emplace_back(Element::i64, inputs[i].shape.extents()).data<int64_t>();
    for (const Dim& dim : *dims) {
      *places++ = std::ssize(table);
      table.push_back(dim);
    }
  }
  const Tensor places(Element::i64, output.shape.extents());
  op.reference(arguments, places);
  std::vector<Dim> result(places.count());
  for (int64_t i = 0; i < places.count(); ++i) result[i] = table[places.data<int64_t>()[i]];
  return result;
}

std::optional<Dim> truth(std::optional<bool> holds) {
  return holds ? std::optional<Dim>(*holds ? 1 : 0) : std::nullopt;
}

std::optional<bool> are_equal(const Dim& a, const Dim& b) {
  if (a == b) return true;
  if (!may_equal(a, b) || at_most(a, b) == false || at_most(b, a) == false) return false;
  return {};
}

// Integer division truncates, which is rounding down only for these signs.
std::optional<Dim> quotient(const Dim& a, const Dim& b) {
  if (b == 0 || at_most(0, b) != true) return {};
  if (at_most(0, a) == true) return floor_div(a, b);
  const Dim floor = floor_div(a, b);
  return floor * b == a ? std::optional(floor) : std::nullopt;
}

std::optional<Dim> remainder(const Dim& a, const Dim& b) {
  return at_most(1, b) == true ? std::optional(a - floor_div(a, b) * b) : std::nullopt;
}

std::optional<Dim> computed(Function function, std::span<const Dim> x) {
  // clang-format off
  switch (function) {
    case Function::neg: return 0 - x[0];
    case Function::abs: return max(x[0], 0 - x[0]);
    case Function::add: return x[0] + x[1];
    case Function::sub: return x[0] - x[1];
    case Function::mul: return x[0] * x[1];
    case Function::div: return quotient(x[0], x[1]);
    case Function::mod: return remainder(x[0], x[1]);
    case Function::min: return min(x[0], x[1]);
    case Function::max: return max(x[0], x[1]);
    case Function::equal: return truth(are_equal(x[0], x[1]));
    case Function::less: return truth(at_most(x[0] + 1, x[1]));
    case Function::less_or_equal: return truth(at_most(x[0], x[1]));
    // Bools are always known: see `fits`.
    case Function::logical_not: return 1 - x[0];
    case Function::logical_and: return min(x[0], x[1]);
    case Function::logical_or: return max(x[0], x[1]);
    case Function::where: return x[0] == 0 ? x[2] : x[1];
    default: return {};
  }
  // clang-format on
}

Contents pointwise(Function function, Facts inputs, const Fact& output) {
  const Extents extents = output.shape.extents();
  std::vector<std::pair<std::vector<Dim>, Strided>> operands;
  for (const Fact& input : inputs) {
    Contents dims = input.dims();
    if (!dims) return {};
    operands.emplace_back(std::move(*dims), Strided::dense(input.shape.extents()).broadcast_to(extents));
  }
  std::vector<Dim> result;
  Extents index(extents.size(), 0);
  for (int64_t left = count_of(extents); left > 0; --left, advance(index, extents)) {
    Shape arguments;
    for (const auto& [dims, layout] : operands) arguments.push_back(dims[layout.at(index)]);
    const std::optional<Dim> element = computed(function, arguments);
    if (!element) return {};
    result.push_back(*element);
  }
  return result;
}

// A Sizes from another graph means the same here only if its symbols do.
Contents remeasured(const Sizes& sizes, Facts inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dim(sizes.sources[i].axis) != sizes.sources[i].symbol) return {};
  }
  return sizes.values;
}

Contents followed(const Op& op, Facts inputs, const Fact& output) {
  if (const auto* sizes = op.as<Sizes>()) return remeasured(*sizes, inputs);
  if (op.reshapes() || op.as<Cast>()) return inputs.front().dims();
  if (op.only_moves() || op.as<Gather>() || op.as<GatherND>()) return rearranged(op, inputs, output);
  if (const auto* function = op.as<Pointwise>()) return pointwise(function->function, inputs, output);
  return {};
}

}  // namespace

Contents follow_contents(const Op& op, Facts inputs, const Fact& output) {
  if (is_float(output.element) || !is_small(output.shape)) return {};
  try {
    Contents contents = followed(op, inputs, output);
    const auto is_held = [&](const Dim& dim) { return fits(dim, output.element); };
    return contents && std::ranges::all_of(*contents, is_held) ? contents : std::nullopt;
  } catch (const Error&) {
    return {};  // An overflow or a bad index: the node stays, and a run wraps around or reports it.
  }
}

}  // namespace sprat
