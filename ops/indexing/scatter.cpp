// Scatters: their shape rules, references and lowerings.
#include "ops/indexing/scatter.hpp"

#include <algorithm>

#include "ops/core/counted.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// (integers, limit)
struct Bounded {
  static constexpr std::string_view name = "Bounded";
  std::string_view what;

  static Fact infer(Facts inputs) {
    require_indices(inputs[0]);
    return {inputs[0].element, inputs[0].shape};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    const auto limit = inputs[1].get<int64_t>(0);
    for (int64_t i = 0; i < output.count(); ++i) {
      const auto value = inputs[0].get<int64_t>(i);
      require(value >= 0 && value <= limit, "{} is {}, but must lie between 0 and {}", what, value, limit);
      output.set(i, value);
    }
  }

  bool operator==(const Bounded&) const = default;
};

Fact scattered(Facts inputs, const Shape& update_shape, Merge merge) {
  const Fact& data = inputs[0];
  const Fact& updates = inputs[2];
  require(updates.element == data.element, "the data is {}, but the updates are {}", data.element, updates.element);
  require(std::ranges::equal(updates.shape, update_shape, may_equal), "the updates must have the shape {}, not {}",
          update_shape, updates.shape);
  require(merge == Merge::replace || is_plain(data.element), "a reduction cannot take {}", data.element);
  if (merge == Merge::mean) require_number(data);
  return {data.element, data.shape};
}

// Sums are so wide that they cannot overflow. Integers round down.
template <class Wide>
void average(std::span<const int64_t> targets, const Tensor& updates, const Tensor& output) {
  using Sum = std::conditional_t<std::is_integral_v<Wide>, __int128_t, long double>;
  CountedVector<std::pair<Sum, int64_t>> groups(output.count());  // Of the updates to each element.
  for (int64_t i = 0; i < updates.count(); ++i) {
    auto& [sum, count] = groups[targets[i]];
    sum += updates.get<Wide>(i);
    ++count;
  }
  for (int64_t target = 0; target < output.count(); ++target) {
    if (groups[target].second == 0) continue;
    const Sum sum = groups[target].first + output.get<Wide>(target);
    const int64_t count = groups[target].second + 1;
    const Sum mean = sum / count;
    output.set(target, static_cast<Wide>(std::is_integral_v<Wide> && mean * count > sum ? mean - 1 : mean));
  }
}

// Update i goes to the element `targets[i]`.
void scatter(Merge merge, Tensors inputs, std::span<const int64_t> targets, const Tensor& output) {
  const Tensor& updates = inputs[2];
  std::copy_n(inputs[0].bytes(), output.byte_size(), output.bytes());
  if (merge == Merge::replace) {
    const size_t size = size_of(output.element());
    for (size_t i = 0; i < targets.size(); ++i) {
      std::memcpy(output.bytes() + targets[i] * size, updates.bytes() + i * size, size);
    }
    return;
  }
  visit_wide(output.element(), [&]<class Wide>(Wide) {
    if (merge == Merge::mean) return average<Wide>(targets, updates, output);
    for (int64_t i = 0; i < updates.count(); ++i) {
      output.set(targets[i], merged(merge, output.get<Wide>(targets[i]), updates.get<Wide>(i)));
    }
  });
}

}  // namespace

Fact ScatterElements::infer(Facts inputs) const {
  return scattered(inputs, GatherElements{axis}.infer(inputs).shape, merge);
}

void ScatterElements::reference(Tensors inputs, const Tensor& output) const {
  const Strided data = Strided::dense(output.extents());
  CountedVector<int64_t> targets;
  for_each_index(inputs[1].extents(), [&](Extents index) {
    index[axis] = index_in(inputs[1].get<int64_t>(std::ssize(targets)), data.extents[axis]);
    targets.push_back(data.at(index));
  });
  scatter(merge, inputs, targets, output);
}

Fact ScatterND::infer(Facts inputs) const {
  const Fact& data = inputs[0];
  const Fact& indices = inputs[1];
  require_indices(indices);
  require_least_rank(indices, 1, "the indices");
  const int depth = entries(inputs);
  require(depth >= 0 && depth <= data.rank() && may_equal(indices.dim(-1), depth),
          "the updates have the shape {}, which does not fit the indices {} and the data {}", inputs[2].shape,
          indices.shape, data.shape);
  const Shape slice = between(data.shape, depth, data.rank());
  return scattered(inputs, joined(between(indices.shape, 0, indices.rank() - 1), slice), merge);
}

void ScatterND::reference(Tensors inputs, const Tensor& output) const {
  const Extents& sizes = output.extents();
  const auto depth = static_cast<int>(inputs[1].extents().back());
  const int64_t slice_count = count_of(between(sizes, depth, sizes.rank()));
  CountedVector<int64_t> targets;
  for (int64_t entry = 0; std::ssize(targets) < inputs[2].count();) {
    int64_t slice = 0;
    for (int axis = 0; axis < depth; ++axis) {
      slice = slice * sizes[axis] + index_in(inputs[1].get<int64_t>(entry++), sizes[axis]);
    }
    for (int64_t i = 0; i < slice_count; ++i) targets.push_back(slice * slice_count + i);
  }
  scatter(merge, inputs, targets, output);
}

Value bounded(Value integers, Value limit, std::string_view what) { return emit(Bounded{what}, {integers, limit}); }

namespace {

Merge read_merge(Arguments& call) {
  return call.choice<Merge>("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

Value lower_scatter_elements(Arguments& call) {
  return emit(ScatterElements{call.axis(0), read_merge(call)}, call.inputs());
}

Value lower_tensor_scatter(Arguments& call) {
  Emitter& emitter = call.emitter();
  const Value cache = call[0];
  const Value update = call[1];
  const int axis = call.axis(-2);
  const bool circular = call.choice<bool>("mode", {"linear", "circular"});
  require(axis > 0, "the axis must not be that of the batch");
  require_rank(update.fact(), cache.rank(), "the update");
  const Dim capacity = cache.shape()[axis];
  const Dim length = update.shape()[axis];
  require(may_be_size(capacity - length), "the update has {} positions, but the cache only {}", length, capacity);

  Value positions = along(count_up(emitter, length), axis, cache.rank());
  if (call[2]) {
    const Dim last_start = circular ? int64_t{1} << 62 : capacity - length;
    const Value starts = bounded(call[2], emitter.sizes({last_start}), "a write index");
    positions = positions + along(reshape(starts, {cache.shape()[0]}), 0, cache.rank());
  }
  if (circular) {
    const Value period = emitter.sizes({max(capacity, 1)});
    positions = positions - positions / period * period;
  }
  Shape shape = cache.shape();
  shape[axis] = length;
  return emit(ScatterElements{axis}, {cache, expand(positions, shape), update});
}

const Registered<Lowering> lowerings{
    {"Scatter", 3, 3, Work::movement, lower_scatter_elements},
    {"ScatterElements", 3, 3, Work::movement, lower_scatter_elements},
    {"ScatterND", 3, 3, Work::movement,
     [](Arguments& call) { return emit(ScatterND{read_merge(call)}, call.inputs()); }},
    {"TensorScatter", 2, 3, Work::movement, lower_tensor_scatter},
};

}  // namespace
}  // namespace sprat
