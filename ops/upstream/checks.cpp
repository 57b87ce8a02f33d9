// Checks of parameters and shapes, in upstream's terms.
#include "ops/upstream/checks.hpp"

#include <algorithm>

#include "ops/movement/movement.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// (data, shape) gives the data. Unlike a Reshape, it checks each axis.
struct CheckShape {
  static constexpr std::string_view name = "CheckShape";
  static constexpr InputSet shaping = InputSet::from(1);

  static Fact infer(Facts inputs) {
    const Shape& given = inputs[0].shape;
    Shape wanted = List(inputs[1], "the shape").dims().value_or(given);
    require_shape(inputs[0], wanted, "a tensor");
    for (int axis = 0; axis < given.rank(); ++axis) {
      if (given[axis].is_known()) wanted[axis] = given[axis];
    }
    return {inputs[0].element, std::move(wanted)};
  }

  static Moves moves(Facts /*inputs*/, std::span<const Strided> from, const Strided& to) { return {{0, from[0], to}}; }

  bool operator==(const CheckShape&) const = default;
};

bool is_signed_integer(Element element) {
  return element == Element::i8 || element == Element::i16 || element == Element::i32 || element == Element::i64;
}

}  // namespace

int64_t in_range(int64_t value, std::string_view what, int64_t least, int64_t most) {
  require(value >= least && value <= most, "{} is {}, but must lie between {} and {}", what, value, least, most);
  return value;
}

Extents in_form(Extents values, std::string_view what, std::string_view form, int64_t least) {
  require(values.rank() == std::ranges::count(form, ',') + 1, "{} is {}, but must be {}", what, values, form);
  for (int i = 0; i < values.rank(); ++i) in_range(values[i], text("{}[{}]", what, i), least);
  return values;
}

int in_codes(int64_t code, std::string_view what, std::initializer_list<std::string_view> meanings) {
  if (code >= 0 && code < std::ssize(meanings)) return static_cast<int>(code);
  std::string allowed;
  for (int64_t i = 0; i < std::ssize(meanings); ++i) {
    if (i > 0) allowed += i + 1 < std::ssize(meanings) ? ", " : " or ";
    allowed += text("{} ({})", i, meanings.begin()[i]);
  }
  fail(ErrorCode::invalid, "{} is {}, but must be {}", what, code, allowed);
}

Extents image_steps(const Extents& steps, const AxisOrder& order, std::string_view what) {
  const std::string_view form = order.channel_axis() == 1 ? "[1, 1, h, w]" : "[1, h, w, 1]";
  in_form(steps, what, form, 1);
  require(steps[0] == 1 && steps[order.channel_axis()] == 1, "{} is {}, but must be {}", what, steps, form);
  return {steps[order.spatial_axis(0)], steps[order.spatial_axis(1)]};
}

Shape listed_shape(Value sizes, int rank, std::string_view what) {
  require(is_signed_integer(sizes.element()) && sizes.rank() == 1, "{} is {}, but must be a vector of signed integers",
          what, sizes.fact());
  List(sizes.fact(), what).require_length(rank);
  if (const std::optional<Shape> shape = List(sizes.fact(), what).dims()) {
    require(std::ranges::all_of(*shape, may_be_size), "{} is {}, but no size may be negative", what, *shape);
    return *shape;
  }
  // Symbols stand for the sizes of a tensor, and this one takes no memory.
  return emit(Expand{}, {scalar_like(sizes, 0), with_shape(sizes, {rank}, what)}).shape();
}

void check_types(Value a, std::string_view a_name, Value b, std::string_view b_name) {
  require(a.element() == b.element(), "{} is {} and {} is {}, but they must have one type", a_name, a.element(), b_name,
          b.element());
}

void check_shape(Value x, const Shape& shape, std::string_view what) { require_shape(x.fact(), shape, what); }

Value with_shape(Value x, const Shape& shape, std::string_view what) {
  check_shape(x, shape, what);
  return x.shape() == shape ? x : emit(CheckShape{}, {x, x.emitter().sizes(shape)});
}

Shape window_positions(const Window& window, Shape image, const AxisOrder& order, std::string_view what) {
  require_rank({.shape = image}, order.rank(), what);
  for (int i = 0; i < window.rank(); ++i) {
    Dim& size = image[order.spatial_axis(i)];
    const Dim positions = window.output_size(i, size);
    require(may_be_size(positions - 1),
            "the kernel spans {} positions, but axis {} of {} has only {}, with pads of {} and {}", window.span(i),
            order.spatial_axis(i), what, size, window.pads_before[i], window.pads_after[i]);
    size = positions;
  }
  return image;
}

}  // namespace sprat
