// Operators that only move elements, which become views, merge with each other, or write into a Concat.
#include <numeric>

#include "ops/shape_rules.hpp"
#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

constexpr int64_t far = std::numeric_limits<int64_t>::max();

Wires size_list(Draft& d, Wire x) {
  Wires sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(d.size_of(x, axis));
  return sizes;
}

Wire permute(Draft& d, Wire x) {
  require(x.rank() > 0, "no axes");
  Extents axes = all_axes(x.rank());
  for (int i = x.rank() - 1; i > 0; --i) std::swap(axes[i], axes[d.between(0, i)]);
  return d.transpose(x, axes);
}

Wire regroup(Draft& d, Wire x) {
  require(x.rank() > 0, "no axes");
  Wires sizes = size_list(d, x);
  const int axis = d.axis_of(x);
  if (axis > 0 && d.chance(0.5)) {
    sizes[axis - 1] = d.chance(0.4) ? d.list({-1}) : sizes[axis - 1] * sizes[axis];
    sizes.erase(sizes.begin() + axis);
  } else if (axis > 0 && d.chance(0.2)) {
    std::swap(sizes[axis - 1], sizes[axis]);
  } else {
    int64_t parts = d.one_of({2, 4, 6, 12});
    for (const int64_t size : x.sizes(axis)) parts = std::gcd(parts, size);
    sizes[axis] = d.chance(0.4) ? d.list({-1}) : sizes[axis] / static_cast<double>(parts);
    sizes.insert(sizes.begin() + axis + d.between(0, 1), d.list({parts}));
  }
  if (axis > 1 && d.chance(0.2)) sizes[0] = d.list({0});
  return d.reshape(x, sizes);
}

Wire change_rank(Draft& d, Wire x) {
  switch (d.between(0, 3)) {
    case 0:
      return d.call("Flatten", {x}, {{"axis", d.between(-x.rank(), x.rank())}});
    case 1:
      return d.chance(0.3) ? d.call("Squeeze", {x}) : d.call("Squeeze", {x, d.list({d.spelled(x, d.axis_of(x))})});
    default:
      return d.call("Unsqueeze", {x, d.list({d.between(-x.rank() - 1, x.rank())})});
  }
}

// As PyTorch transposes a batch of matrices.
Wire transpose_as_batch(Draft& d, Wire x) {
  require(x.rank() >= 2, "no matrix");
  Wires sizes = size_list(d, x);
  const Wire batch = d.reshape(x, {d.list({-1}), sizes.rbegin()[1], sizes.back()});
  if (!d.mishap()) std::iter_swap(sizes.rbegin(), sizes.rbegin() + 1);
  return d.reshape(d.transpose(batch, {0, 2, 1}), sizes);
}

Wire cut(Draft& d, Wire x) {
  const int64_t axis = d.spelled(x, d.axis_of(x));
  if (d.chance(0.2)) {
    return d.slice(x, axis, d.one_of<int64_t>({-1, -1, -2, 2, far}), d.one_of<int64_t>({-far, -far, 0, -4}),
                   d.one_of({-1, -1, -2}));
  }
  if (x.rank() > 1 && d.chance(0.2)) {
    return d.call("Slice", {x, d.list({d.between(0, 1), d.between(-2, 1)}),
                            d.list({far, d.one_of<int64_t>({far, -1, 3})}), d.list({axis, (axis + 1) % x.rank()})});
  }
  return d.slice(x, axis, d.one_of({0, 0, 0, 1, 1, 4, -1, -2}), d.one_of<int64_t>({far, far, far, 100, -1, 1, 2, 8}),
                 d.one_of({1, 1, 1, 1, 2, 3}));
}

// Neighbouring pieces are joined again, perhaps with a gap, in another order, or after some work.
Wire cut_and_join(Draft& d, Wire x) {
  const int64_t axis = d.axis_of(x);
  Wires parts;
  if (d.chance(0.4)) {
    const int count = static_cast<int>(d.between(2, 3));
    parts = d.call_for(count, "Split", {x}, {{"axis", axis}, {"num_outputs", count}});
  } else {
    for (int64_t start = d.between(0, 1), count = d.between(2, 3); count > 0; --count) {
      const int64_t end = count == 1 && d.chance(0.5) ? far : start + d.between(0, 3);
      parts.push_back(d.slice(x, axis, d.mishap() ? start + d.between(-1, 1) : start, end, d.mishap() ? 2 : 1));
      start = end;
    }
  }
  if (d.chance(0.2)) std::swap(parts[0], parts[1]);
  if (d.chance(0.3)) parts[0] = d.call("Abs", {parts[0]});
  return d.call("Concat", parts, {{"axis", d.mishap() ? d.axis_of(x) : axis}});
}

Wire join(Draft& d, Wire x) {
  require(x.rank() > 0, "no axes");
  const int axis = x.rank() > 1 && d.chance(0.5) ? 1 : d.axis_of(x);
  RunSizes sizes = sizes_of(x);
  Wires parts{x};
  const auto add = [&](Wire part) { parts.insert(parts.begin() + d.between(0, std::ssize(parts)), part); };
  for (const Wire other : d.offered()) {
    if (other.element() != x.element() || other.rank() != x.rank() || parts.size() > 3) continue;
    sizes[axis] = other.sizes(axis);
    if (sizes == sizes_of(other) && d.chance(0.6)) add(other);
  }
  sizes[axis] = d.one_of<ByRun<int64_t>>({{0, 0, 0}, {0, 2, 1}, {2, 2, 2}});
  if (d.chance(0.3)) add(d.input(sizes, x.element(), 0, 2));
  return d.call("Concat", parts, {{"axis", d.spelled(x, axis)}});
}

// Each Concat repeats the last, as in DenseNet.
Wire join_again(Draft& d, Wire x) {
  const int axis = d.axis_of(x);
  Wires parts{x, d.any_like(x)};
  const Wire shorter = d.call("Concat", parts, {{"axis", axis}});
  parts.push_back(d.call("Abs", {d.slice(shorter, axis, d.between(0, 1), 3)}));
  if (d.mishap()) std::swap(parts[0], parts[1]);
  return d.call("Concat", parts, {{"axis", axis}});
}

Wire pad(Draft& d, Wire x) {
  const Wire value = d.chance(0.5) ? Wire() : d.constant(Tensor::scalar(x.element(), d.between(0, 1)));
  const char* mode = d.one_of({"constant", "constant", "constant", "edge", "reflect", "wrap"});
  const auto amount = [&] { return d.one_of({0, 0, 0, 1, 2, mode[0] == 'c' ? -1 : 1}); };
  if (d.chance(0.5)) {
    return d.call("Pad", {x, d.list({amount(), amount()}), value, d.list({d.spelled(x, d.axis_of(x))})},
                  {{"mode", mode}});
  }
  Extents pads(2 * x.rank());
  std::ranges::generate(pads, amount);
  return d.call("Pad", {x, d.list(pads), value}, {{"mode", mode}});
}

Wire repeat(Draft& d, Wire x) {
  Extents counts(x.rank());
  std::ranges::generate(counts, [&] { return d.one_of({1, 1, 1, 2, d.mishap() ? 0 : 3}); });
  if (x.rank() > 0 && d.chance(0.4)) return d.call("Tile", {x, d.list(counts)});
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.sizes(axis) != ByRun<int64_t>{1, 1, 1}) counts[axis] = 1;
  }
  return d.call("Expand",
                {x, d.chance(0.3) ? d.call("Shape", {d.any()}) : d.list(d.chance(0.3) ? joined({2}, counts) : counts)});
}

constexpr Layer layers[] = {permute, permute, regroup,      regroup, change_rank, transpose_as_batch,
                            cut,     cut,     cut_and_join, join,    join,        join_again,
                            pad,     repeat};

}  // namespace

Layers movement_layers() { return layers; }

}  // namespace sprat::test
