// Pad: its shape rule, moves and lowerings. Negative pads crop first, and what is left is padded.
#include <algorithm>
#include <array>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// Padding from the input itself takes up to three times more moves for each axis.
constexpr int max_mirrored_axes = 10;

// One axis of the output: `before` pads, then `kept` elements of the input from `first` on, then `after` pads.
struct Margins {
  int64_t before = 0;
  int64_t first = 0;
  int64_t kept = 0;
  int64_t after = 0;
};

Margins margins_of(int64_t input_size, int64_t output_size, int64_t pad_before) {
  Margins margins{.before = std::clamp<int64_t>(pad_before, 0, output_size),
                  .first = -std::clamp<int64_t>(pad_before, -input_size, 0)};
  margins.kept = std::min(input_size - margins.first, output_size - margins.before);
  margins.after = output_size - margins.before - margins.kept;
  return margins;
}

// A stretch of one output axis: `repeats` times over, `count` elements of the cropped input, `step` apart.
struct Stretch {
  int64_t source;
  int64_t count;
  int64_t step = 1;
  int64_t repeats = 1;
};

std::array<Stretch, 3> stretches(Pad::Mode mode, const Margins& margins) {
  const auto [before, first, kept, after] = margins;
  if (mode == Pad::Mode::edge) return {{{0, before, 0}, {0, kept}, {kept - 1, after, 0}}};
  if (mode == Pad::Mode::reflect) return {{{before, before, -1}, {0, kept}, {kept - 2, after, -1}}};
  return {{{kept - before % kept, before % kept}, {0, kept, 1, before / kept + 1 + after / kept}, {0, after % kept}}};
}

void check_source(Pad::Mode mode, int64_t axis, const Margins& margins) {
  const int64_t widest = std::max(margins.before, margins.after);
  if (mode == Pad::Mode::constant || widest == 0) return;
  require(margins.kept > 0, "axis {} has no elements to pad with", axis);
  require(mode != Pad::Mode::reflect || widest < margins.kept, "axis {} has {} elements, too few to reflect {}", axis,
          margins.kept, widest);
}

// Peels the pads off the output, axis by axis, until only the place of the input is left.
Moves pad_with_filler(std::span<const Margins> margins, Strided from, int64_t filler_offset, Strided to) {
  Moves moves;
  const auto fill = [&](const Strided& part) {
    if (part.count() > 0) moves.push_back({1, {part.extents, Extents(part.rank(), 0), filler_offset}, part});
  };
  for (int axis = 0; axis < to.rank(); ++axis) {
    const auto [before, first, kept, after] = margins[axis];
    fill(to.sliced(axis, 0, before));
    fill(to.sliced(axis, before + kept, after));
    to = to.sliced(axis, before, kept);
    from = from.sliced(axis, first, kept);
  }
  if (to.count() > 0) moves.push_back({0, from, to});
  return moves;
}

// One move for each choice of a stretch on every axis.
Moves pad_from_input(Pad::Mode mode, std::span<const Margins> margins, const Strided& from, const Strided& to) {
  Moves moves{{0, {.offset = from.offset}, {.offset = to.offset}}};
  for (int axis = 0; axis < to.rank(); ++axis) {
    Moves extended;
    int64_t start = 0;
    for (const auto [source, count, step, repeats] : stretches(mode, margins[axis])) {
      if (count == 0) continue;
      for (Move move : moves) {
        move.from.offset += (margins[axis].first + source) * from.strides[axis];
        move.to.offset += start * to.strides[axis];
        add_axis(move, repeats, 0, count * to.strides[axis]);
        add_axis(move, count, step * from.strides[axis], to.strides[axis]);
        extended.push_back(std::move(move));
      }
      start += repeats * count;
    }
    moves = std::move(extended);
  }
  return moves;
}

}  // namespace

Fact Pad::infer(Facts inputs) const {
  const Fact& data = inputs[0];
  require_same_element(inputs.first(2));
  require_one_element(inputs[1], "the constant value");
  const List pad_list(inputs[2], "the pads");
  pad_list.require_length(2 * inputs[3].shape.count());
  const std::optional<Shape> pads = pad_list.dims();
  const std::optional<Extents> axes = List(inputs[3], "the axes").axes(data.rank());
  if (!axes) return {data.element, unknown_shape(data.rank())};

  Fact result{data.element, data.shape};
  for (int i = 0; i < axes->rank(); ++i) {
    const int64_t axis = (*axes)[i];
    Dim& size = result.shape[axis];
    size = pads ? size + (*pads)[i] + (*pads)[i + axes->rank()] : Dim::symbol();
    require(may_be_size(size), "the pads would give axis {} the size {}", axis, size);
    if (size.is_known() && data.shape[axis].is_known() && (*pads)[i].is_known()) {
      check_source(mode, axis, margins_of(data.shape[axis].value(), size.value(), (*pads)[i].value()));
    }
  }
  return result;
}

Moves Pad::moves(Facts inputs, std::span<const Strided> from, const Strided& to) const {
  if (to.count() == 0) return {};
  Extents pads_before(to.rank(), 0);
  for (int64_t i = 0; i < inputs[3].constant.count(); ++i) {
    pads_before[axis_in(inputs[3].constant.get<int64_t>(i), to.rank())] = inputs[2].constant.get<int64_t>(i);
  }
  absl::InlinedVector<Margins, 6> margins;
  for (int axis = 0; axis < to.rank(); ++axis) {
    margins.push_back(margins_of(from[0].extents[axis], to.extents[axis], pads_before[axis]));
  }
  if (mode == Mode::constant) return pad_with_filler(margins, from[0], from[1].offset, to);
  if (std::ranges::count_if(margins, [](const Margins& m) { return m.before + m.after > 0; }) > max_mirrored_axes) {
    fail(ErrorCode::too_large, "only a constant can pad more than {} axes at once", max_mirrored_axes);
  }
  return pad_from_input(mode, margins, from[0], to);
}

namespace {

Value lower_pad(Arguments& call) {
  const Value x = call[0];
  const auto mode = call.choice<Pad::Mode>("mode", {"constant", "reflect", "edge", "wrap"});
  const Value filler = call[2] ? call[2] : (call.has("value") ? scalar_like(x, call.real("value", 0)) : zero_like(x));
  const Value pads = call.list("pads", 1);
  return emit(Pad{mode}, {x, filler, pads, call[3] ? call[3] : constant_list(call.emitter(), all_axes(x.rank()))});
}

Value lower_center_crop_pad(Arguments& call) {
  const Value x = call[0];
  const Extents axes = distinct_axes(call.integers("axes", all_axes(x.rank())), x.rank());
  List(call[1].fact(), "the shape").require_length(axes.rank());
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(x.shape()[axis]);
  const Value growth = reshape(cast(call[1], Element::i64), {axes.rank()}) - call.emitter().sizes(sizes);
  const Value before = growth / scalar_like(growth, 2);  // Toward zero, so an odd one out is at the end.
  const Value pads = emit(Concat{0}, {before, growth - before});
  return emit(Pad{}, {x, zero_like(x), pads, constant_list(call.emitter(), axes)});
}

const Registered<Lowering> lowerings{
    {"CenterCropPad", 2, 2, Work::movement, lower_center_crop_pad},
    {"Pad", 1, 4, Work::movement, lower_pad},
};

}  // namespace
}  // namespace sprat
