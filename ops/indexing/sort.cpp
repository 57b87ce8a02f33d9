// TopK and Unique. Each finds positions, and a gather fetches the elements.
#include "ops/indexing/sort.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ops/core/counted.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

constexpr uint64_t sign_bit = uint64_t{1} << 63;

uint64_t wide_key(uint64_t value) { return value; }
uint64_t wide_key(int64_t value) { return static_cast<uint64_t>(value) ^ sign_bit; }
uint64_t wide_key(double value) { return sort_key(value); }

// Each string's key is the number of those that are below it.
CountedVector<uint64_t> string_keys(const Tensor& x) {
  CountedVector<std::string_view> sorted(x.count());
  for (int64_t i = 0; i < x.count(); ++i) sorted[i] = x.string(i);
  std::ranges::sort(sorted);
  CountedVector<uint64_t> keys(x.count());
  for (int64_t i = 0; i < x.count(); ++i) keys[i] = std::ranges::lower_bound(sorted, x.string(i)) - sorted.begin();
  return keys;
}

// For each element, an integer that compares as the element does with the others of this tensor.
CountedVector<uint64_t> sort_keys(const Tensor& x) {
  if (x.element() == Element::string) return string_keys(x);
  CountedVector<uint64_t> keys(x.count());
  visit_wide(x.element(), [&]<class Wide>(Wide) {
    for (int64_t i = 0; i < x.count(); ++i) keys[i] = wide_key(x.get<Wide>(i));
  });
  return keys;
}

// Of a matrix: where each distinct row first occurs, which of those each row is, and how often each occurs.
std::vector<Tensor> find_distinct_rows(const Tensor& matrix, bool sorted) {
  const int64_t width = matrix.extents()[1];
  const CountedVector<uint64_t> keys = sort_keys(matrix);
  const auto row = [&](int64_t i) { return std::span(keys).subspan(i * width, width); };
  const auto precedes = [&](int64_t a, int64_t b) {
    return width == 1 ? keys[a] < keys[b] : std::ranges::lexicographical_compare(row(a), row(b));
  };
  CountedVector<int64_t> order(matrix.extents()[0]);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, precedes);

  CountedVector<std::span<const int64_t>> groups;
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::find_if(first, order.end(), [&](int64_t other) { return precedes(*first, other); });
    groups.emplace_back(std::exchange(first, last), last);
  }
  if (!sorted) std::ranges::sort(groups, {}, [](std::span<const int64_t> group) { return group.front(); });

  const Tensor firsts(Element::i64, {std::ssize(groups)});
  const Tensor inverse(Element::i64, {std::ssize(order)});
  const Tensor counts(Element::i64, {std::ssize(groups)});
  for (int64_t group = 0; group < std::ssize(groups); ++group) {
    firsts.data<int64_t>()[group] = groups[group].front();
    counts.data<int64_t>()[group] = std::ssize(groups[group]);
    for (const int64_t member : groups[group]) inverse.data<int64_t>()[member] = group;
  }
  return {firsts, inverse, counts};
}

}  // namespace

uint64_t sort_key(double value) {
  if (std::isnan(value)) return std::numeric_limits<uint64_t>::max();
  const auto bits = std::bit_cast<uint64_t>(std::abs(value));
  return value < 0 ? sign_bit - bits : sign_bit + bits;
}

Fact TopK::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  require_number(x);
  require_one_element(inputs[1], "k");
  const std::optional<Shape> given = List(inputs[1], "k").dims();
  const Dim k = given ? given->front() : Dim::symbol();
  require(may_be_size(k) && may_be_size(x.dim(axis) - k), "k is {}, but must lie between 0 and the axis's size {}", k,
          x.dim(axis));
  Fact result{Element::i64, x.shape};
  result.shape[axis] = k;
  return result;
}

void TopK::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const CountedVector<uint64_t> keys = sort_keys(inputs[0]);
  const int64_t size = inputs[0].extents()[axis];
  const int64_t k = output.extents()[axis];
  const int64_t inner = count_of(between(output.extents(), axis + 1, output.rank()));
  CountedVector<std::pair<uint64_t, int64_t>> entries(size);
  for (int64_t lane = 0; lane < output.count() / k; ++lane) {
    for (int64_t i = 0; i < size; ++i) {
      const uint64_t key = keys[(lane / inner * size + i) * inner + lane % inner];
      entries[i] = {largest ? ~key : key, i};
    }
    std::ranges::partial_sort(entries, entries.begin() + k);
    for (int64_t i = 0; i < k; ++i) output.set((lane / inner * k + i) * inner + lane % inner, entries[i].second);
  }
}

namespace {

Values lower_top_k(Arguments& call) {
  const Value k = call.version() < 10 ? constant_list(call.emitter(), {call.integer("k")}) : call[1];
  require(bool(k), "k is missing");
  call.ignore({"sorted"});
  const int axis = call.axis(-1);
  const Value indices = emit(TopK{axis, call.flag("largest", true)}, {call[0], k});
  return {gather_elements(call[0], indices, axis), indices};
}

MaybeFacts infer_distinct_rows(Facts inputs) {
  require(is_plain(inputs[0].element) || inputs[0].element == Element::string, "Unique cannot take {}",
          inputs[0].element);
  const Fact distinct{Element::i64, {Dim::symbol()}};
  return {distinct, Fact{Element::i64, {inputs[0].shape[0]}}, distinct};
}

Values lower_unique(Arguments& call) {
  const Value x = call.has("axis") ? call[0] : reshape(call[0], {call[0].shape().count()});
  const int axis = call.has("axis") ? call.axis() : 0;
  Extents axis_first = all_axes(x.rank());
  std::rotate(axis_first.begin(), axis_first.begin() + axis, axis_first.begin() + axis + 1);
  const auto run = [sorted = call.flag("sorted", true)](Tensors inputs) {
    return find_distinct_rows(inputs[0], sorted);
  };
  const Values found =
      call.emitter().emit(Procedure{"Unique", 3, infer_distinct_rows, run}, {flatten(transpose(x, axis_first), 1)});
  return joined({gather(x, found[0], axis)}, found);
}

const Registered<Lowering> lowerings{
    {"TopK", 1, 2, Work::arithmetic, lower_top_k},
    {"Unique", 1, 1, Work::movement, lower_unique},
};

}  // namespace
}  // namespace sprat
