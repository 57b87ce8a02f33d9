// Einsum, as a series of matrix products between transposes and sums.
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>

#include "ops/algebra/matmul.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

constexpr size_t most_operands = 256;

// The elements whose indices along `axis` and `later` are equal. The axis `later` is dropped.
struct Diagonal {
  static constexpr std::string_view name = "Diagonal";
  int axis = 0;
  int later = 1;

  Fact infer(Facts inputs) const {
    Fact result{inputs[0].element, inputs[0].shape};
    require(may_equal(result.shape[axis], result.shape[later]), "axes of one label have the sizes {} and {}",
            result.shape[axis], result.shape[later]);
    result.shape.erase(result.shape.begin() + later);
    return result;
  }

  Moves moves(Facts /*inputs*/, std::span<const Strided> from, const Strided& to) const {
    Strided diagonal{to.extents, from[0].strides, from[0].offset};
    diagonal.strides[axis] += diagonal.strides[later];
    diagonal.strides.erase(diagonal.strides.begin() + later);
    return {{0, diagonal, to}};
  }

  bool operator==(const Diagonal&) const = default;
};

// A label is a letter's code. The axes of an ellipsis are labelled ..., -2, -1, so that they align at the right.
using Labels = Extents;

Labels parse_term(std::string_view term, int ellipsis_rank) {
  Labels labels;
  const size_t dots = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      for (int label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += 2;
      continue;
    }
    const char letter = term[i];
    require((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
            "the term '{}' may hold only letters and one ellipsis", term);
    labels.push_back(letter);
  }
  return labels;
}

Labels filtered(const Labels& labels, auto keeps) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), keeps);
  return kept;
}

struct Operand {
  Value value;
  Labels labels;

  bool has(int64_t label) const { return contains(labels, label); }
  int axis_of(int64_t label) const { return static_cast<int>(std::ranges::find(labels, label) - labels.begin()); }

  Shape sizes(const Labels& some) const {
    Shape shape;
    for (const int64_t label : some) shape.push_back(value.shape()[axis_of(label)]);
    return shape;
  }

  Extents axes(const Labels& some) const {
    Extents result;
    for (const int64_t label : some) result.push_back(axis_of(label));
    return result;
  }

  Value ordered(const Labels& order) const { return order == labels ? value : transpose(value, axes(order)); }

  // As [batch..., rows, columns].
  Value matrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    const Value x = ordered(joined(joined(batch, rows), columns));
    return reshape(x, joined(sizes(batch), {sizes(rows).count(), sizes(columns).count()}));
  }

  void take_diagonals() {
    for (int later = labels.rank() - 1; later > 0; --later) {
      if (axis_of(labels[later]) == later) continue;
      value = emit(Diagonal{axis_of(labels[later]), later}, {value});
      labels.erase(labels.begin() + later);
    }
  }

  void sum_all_but(const Labels& needed) {
    const Labels dropped = filtered(labels, [&](int64_t label) { return !contains(needed, label); });
    if (dropped.empty()) return;
    value = emit(Reduce{Reduce::Kind::sum, false}, {value, constant_list(value.emitter(), axes(dropped))});
    labels = filtered(labels, [&](int64_t label) { return contains(needed, label); });
  }

  void broadcast_along(const Labels& some, const Operand& other) {
    Shape shape = value.shape();
    for (const int64_t label : some) {
      shape[axis_of(label)] = broadcast(shape[axis_of(label)], other.value.shape()[other.axis_of(label)]);
    }
    if (shape != value.shape()) value = emit(Expand{}, {value, value.emitter().sizes(shape)});
  }
};

// Sums over every label that is not `needed` afterwards.
Operand contract(Operand a, Operand b, const Labels& needed) {
  a.sum_all_but(joined(needed, b.labels));
  b.sum_all_but(joined(needed, a.labels));
  const Labels batch = filtered(a.labels, [&](int64_t label) { return b.has(label) && contains(needed, label); });
  const Labels depth = filtered(a.labels, [&](int64_t label) { return !contains(needed, label); });
  const Labels rows = filtered(a.labels, [&](int64_t label) { return !b.has(label); });
  const Labels columns = filtered(b.labels, [&](int64_t label) { return !a.has(label); });
  if (rows.empty() && columns.empty()) {  // A matrix product would pack each vector for a single use.
    const Labels all = joined(batch, depth);
    Operand terms{a.ordered(all) * b.ordered(all), all};
    terms.sum_all_but(needed);
    return terms;
  }
  a.broadcast_along(depth, b);
  b.broadcast_along(depth, a);
  const Values factors{a.matrices(batch, rows, depth), b.matrices(batch, depth, columns)};
  const Value product = depth.empty() ? compute(Function::mul, factors) : emit(MatMul{}, factors);
  const Shape shape = joined(joined(between(product.shape(), 0, batch.rank()), a.sizes(rows)), b.sizes(columns));
  return {reshape(product, shape), joined(joined(batch, rows), columns)};
}

std::vector<Operand> parse_operands(std::string_view terms, const Values& inputs) {
  const std::vector<std::string_view> each = absl::StrSplit(terms, ',');
  require(each.size() == inputs.size(), "the equation has {} terms, but there are {} inputs", each.size(),
          inputs.size());
  std::vector<Operand> operands;
  for (const Value input : inputs) {
    const std::string_view term = each[operands.size()];
    const Labels labels = parse_term(term, input.rank() - parse_term(term, 0).rank());
    require(labels.rank() == input.rank(), "the term '{}' does not fit an input of rank {}", term, input.rank());
    operands.push_back({input, labels});
  }
  return operands;
}

// Without a term, they are the ellipsis and then the letters that occur once, in the order of their codes.
Labels output_labels(std::optional<std::string_view> term, const std::vector<Operand>& operands) {
  std::map<int64_t, int> counts;
  for (const Operand& operand : operands) {
    for (const int64_t label : operand.labels) ++counts[label];
  }
  Labels labels;
  for (const auto& [label, count] : counts) {
    if (label < 0 || (!term && count == 1)) labels.push_back(label);
  }
  if (!term) return labels;
  labels = parse_term(*term, labels.rank());
  for (const int64_t label : labels) {
    require(counts.erase(label) == 1, "the output's label '{}' is repeated, or is in no input",
            static_cast<char>(label));
  }
  return labels;
}

// The one that shares the most labels comes next, so that no outer product is formed needlessly.
Operand take_next(std::vector<Operand>& rest, const Operand& so_far) {
  const auto best = std::ranges::max_element(rest, {}, [&](const Operand& operand) {
    return std::ranges::count_if(operand.labels, [&](int64_t label) { return so_far.has(label); });
  });
  Operand next = *best;
  rest.erase(best);
  return next;
}

Value lower_einsum(Arguments& call) {
  if (call.inputs().size() > most_operands) {
    fail(ErrorCode::too_large, "Einsum takes at most {} inputs, not {}", most_operands, call.inputs().size());
  }
  std::string spelled = call.string("equation");
  std::erase(spelled, ' ');
  const std::string_view equation = spelled;
  const size_t arrow = equation.find("->");
  std::vector<Operand> rest = parse_operands(equation.substr(0, arrow), call.inputs());
  const Labels output =
      output_labels(arrow < equation.size() ? std::optional(equation.substr(arrow + 2)) : std::nullopt, rest);
  for (Operand& operand : rest) operand.take_diagonals();

  Operand result = take_next(rest, {});
  while (!rest.empty()) {
    const Operand next = take_next(rest, result);
    Labels needed = output;
    for (const Operand& later : rest) needed = joined(std::move(needed), later.labels);
    result = contract(result, next, needed);
  }
  result.sum_all_but(output);
  return result.ordered(output);
}

const Registered<Lowering> lowerings{
    {"Einsum", 1, Lowering::variadic, Work::arithmetic, lower_einsum},
};

}  // namespace
}  // namespace sprat
