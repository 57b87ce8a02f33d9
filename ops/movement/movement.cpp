// Transpose, Concat, Expand and Tile: their shape rules, moves and lowerings.
#include "ops/movement/movement.hpp"

#include <algorithm>

#include "ops/lowering.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {

Fact Transpose::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  require(std::ranges::is_permutation(axes, all_axes(x.rank())), "{} is not an order of the input's {} axes", axes,
          x.rank());
  Fact result{x.element};
  for (const int64_t axis : axes) result.shape.push_back(x.shape[axis]);
  return result;
}

Moves Transpose::moves(Facts, std::span<const Strided> from, const Strided& to) const {
  return {{0, from[0].permuted(axes), to}};
}

Fact Concat::infer(Facts inputs) const {
  require_same_element(inputs);
  Fact result{inputs[0].element, inputs[0].shape};
  require(axis >= 0 && axis < result.rank(), "the inputs have rank {}, so no axis {}", result.rank(), axis);
  for (const Fact& input : inputs.subspan(1)) {
    require_rank(input, result.rank(), "every input");
    for (int i = 0; i < result.rank(); ++i) {
      Dim& size = result.shape[i];
      if (i == axis) {
        size = size + input.shape[i];
        continue;
      }
      require(may_equal(size, input.shape[i]), "the inputs have the sizes {} and {} on axis {}, but must agree", size,
              input.shape[i], i);
      if (input.shape[i].is_known()) size = input.shape[i];
    }
  }
  return result;
}

Moves Concat::moves(Facts, std::span<const Strided> from, const Strided& to) const {
  Moves result;
  int64_t start = 0;
  for (int input = 0; input < std::ssize(from); ++input) {
    const int64_t size = from[input].extents[axis];
    if (from[input].count() > 0) result.push_back({input, from[input], to.sliced(axis, start, size)});
    start += size;
  }
  return result;
}

std::optional<Fact> Expand::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  const List list(inputs[1], "the shape");
  if (const std::optional<Shape> target = list.dims()) {
    require(std::ranges::all_of(*target, may_be_size), "the shape {} has a negative size", *target);
    return Fact{x.element, broadcast(x.shape, *target)};
  }
  if (!list.length()) return {};
  Shape shape = broadcast(x.shape, Shape(*list.length(), 1));
  for (Dim& size : std::span(shape).last(*list.length())) {
    if (may_equal(size, 1)) size = Dim::symbol();
  }
  return Fact{x.element, std::move(shape)};
}

Moves Expand::moves(Facts, std::span<const Strided> from, const Strided& to) const {
  return {{0, from[0].broadcast_to(to.extents), to}};
}

Fact Tile::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  const List list(inputs[1], "the repeats");
  list.require_length(x.rank());
  const std::optional<Shape> repeats = list.dims();
  if (!repeats) return {x.element, unknown_shape(x.rank())};
  require(std::ranges::all_of(*repeats, may_be_size), "the repeats {} must not be negative", *repeats);
  Fact result{x.element};
  for (int axis = 0; axis < x.rank(); ++axis) result.shape.push_back(x.shape[axis] * (*repeats)[axis]);
  return result;
}

Moves Tile::moves(Facts, std::span<const Strided> from, const Strided& to) const {
  if (to.count() == 0) return {};
  Move move{0, {.offset = from[0].offset}, {.offset = to.offset}};
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int64_t size = from[0].extents[axis];
    add_axis(move, to.extents[axis] / size, 0, size * to.strides[axis]);
    add_axis(move, size, from[0].strides[axis], to.strides[axis]);
  }
  return {move};
}

void add_axis(Move& move, int64_t extent, int64_t from_stride, int64_t to_stride) {
  if (extent == 1) return;
  move.from.extents.push_back(extent);
  move.from.strides.push_back(from_stride);
  move.to.extents.push_back(extent);
  move.to.strides.push_back(to_stride);
}

Value transpose(Value x, const Extents& axes) { return emit(Transpose{axes}, {x}); }

Value expand(Value x, const Shape& shape) { return emit(Expand{}, {x, x.emitter().sizes(shape)}); }

Value filled(Value like, double number, const Shape& shape) { return expand(scalar_like(like, number), shape); }

namespace {

Value lower_transpose(Arguments& call) {
  const int rank = call[0].rank();
  Extents reversed = all_axes(rank);
  std::ranges::reverse(reversed);
  return transpose(call[0], distinct_axes(call.integers("perm", reversed), rank));
}

Value lower_constant_of_shape(Arguments& call) {
  const Tensor value = call.tensor("value", Tensor::scalar(Element::f32, 0));
  require(value.count() == 1, "the value must have one element, not the shape {}", value.extents());
  return emit(Expand{}, {call.emitter().constant(value.reshaped({})), call[0]});
}

// What DepthToSpace and SpaceToDepth share.
struct Blocks {
  int64_t size;
  bool channel_first;  // Whether the depth is ordered [channel, row, column], not [row, column, channel].
};

Blocks read_blocks(Arguments& call) {
  require_rank(call[0].fact(), 4, "the input");
  const Blocks blocks{call.integer("blocksize"), call.choice<bool>("mode", {"DCR", "CRD"})};
  require(blocks.size >= 1, "the block size is {}, but must be at least 1", blocks.size);
  return blocks;
}

Dim divided(const Dim& size, const Dim& block) {
  const Dim quotient = floor_div(size, block);
  require(may_equal(quotient * block, size), "the size {} does not divide into blocks of {}", size, block);
  return quotient;
}

Value lower_depth_to_space(Arguments& call) {
  const auto [block, channel_first] = read_blocks(call);
  const Shape& shape = call[0].shape();
  const Dim channels = divided(shape[1], Dim(block) * block);
  const Value blocked =
      channel_first
          ? transpose(reshape(call[0], {shape[0], channels, block, block, shape[2], shape[3]}), {0, 1, 4, 2, 5, 3})
          : transpose(reshape(call[0], {shape[0], block, block, channels, shape[2], shape[3]}), {0, 3, 4, 1, 5, 2});
  return reshape(blocked, {shape[0], channels, shape[2] * block, shape[3] * block});
}

Value lower_space_to_depth(Arguments& call) {
  const auto [block, channel_first] = read_blocks(call);
  const Shape& shape = call[0].shape();
  const Dim rows = divided(shape[2], block);
  const Dim columns = divided(shape[3], block);
  const Value blocked = transpose(reshape(call[0], {shape[0], shape[1], rows, block, columns, block}),
                                  channel_first ? Extents{0, 1, 3, 5, 2, 4} : Extents{0, 3, 5, 1, 2, 4});
  return reshape(blocked, {shape[0], shape[1] * block * block, rows, columns});
}

Value lower_concat(Arguments& call) { return emit(Concat{call.axis()}, call.inputs()); }

const Registered<Lowering> lowerings{
    {"Concat", 1, Lowering::variadic, Work::movement, lower_concat},
    {"ConstantOfShape", 1, 1, Work::movement, lower_constant_of_shape},
    {"DepthToSpace", 1, 1, Work::movement, lower_depth_to_space},
    {"Expand", 2, 2, Work::movement, [](Arguments& call) { return emit(Expand{}, call.inputs()); }},
    {"SpaceToDepth", 1, 1, Work::movement, lower_space_to_depth},
    {"Tile", 2, 2, Work::movement, [](Arguments& call) { return emit(Tile{}, call.inputs()); }},
    {"Transpose", 1, 1, Work::movement, lower_transpose},
};

}  // namespace
}  // namespace sprat
