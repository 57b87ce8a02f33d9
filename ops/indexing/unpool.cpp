// MaxUnpool and Col2Im, which scatter the contents of windows back into an image of zeros.
#include "ops/indexing/positions.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/lowering.hpp"
#include "ops/movement.hpp"
#include "ops/reference.hpp"
#include "ops/rules.hpp"
#include "ops/shapes.hpp"
#include "ops/window.hpp"

namespace sprat {
namespace {

// (image shape, block shape, the columns' shape) gives [taps, blocks]: where each tap of each block lies in the
// flattened image. That is -1 for a tap in the pads.
struct BlockPixels {
  static constexpr std::string_view name = "BlockPixels";
  static constexpr InputSet shaping = InputSet::from(0);
  Window window;  // Without its kernel.

  Window with_kernel(const Extents& kernel) const {
    Window whole = window;
    whole.kernel = kernel;
    return whole;
  }

  Shape blocks(const Shape& image, const Extents& kernel) const {
    const Shape shape = with_kernel(kernel).output_shape({Element::f32, joined({1, 1}, image)}, 1);
    return between(shape, 2, shape.rank());
  }

  Fact infer(Facts inputs) const {
    const std::optional<Shape> image = List(inputs[0], "the image shape").dims();
    const std::optional<Shape> kernel = List(inputs[1], "the block shape").dims();
    const std::optional<Shape> columns = List(inputs[2], "the columns' shape").dims();
    if (!image || !kernel || !kernel->is_known() || !columns) return {Element::i64, unknown_shape(2)};
    const Shape shape{kernel->count(), blocks(*image, kernel->extents()).count()};
    require(
        may_equal(floor_div((*columns)[0], shape[0]) * shape[0], (*columns)[0]) && may_equal((*columns)[1], shape[1]),
        "the input must have a multiple of {} rows and {} columns, not {}", shape[0], shape[1], *columns);
    return {Element::i64, shape};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    const Extents image = Fact::of(inputs[0]).integers().value();
    const Extents kernel = Fact::of(inputs[1]).integers().value();
    int64_t next = 0;
    for_each_index(joined(kernel, blocks(Shape(image), kernel).extents()), [&](const Extents& at) {
      int64_t pixel = 0;
      for (int axis = 0; axis < image.rank() && pixel >= 0; ++axis) {
        const int64_t position = at[axis] * window.dilations[axis] + at[image.rank() + axis] * window.strides[axis] -
                                 window.pads_before[axis];
        pixel = position >= 0 && position < image[axis] ? pixel * image[axis] + position : -1;
      }
      output.set(next++, pixel);
    });
  }

  bool operator==(const BlockPixels&) const = default;
};

Value lower_col2im(Arguments& call) {
  Emitter& emitter = call.emitter();
  const Value x = call[0];
  require_rank(x.fact(), 3, "the input");
  const std::optional<int> axes = List(call[1].fact(), "the image shape").length();
  if (!axes) fail(ErrorCode::unsupported, "Col2Im needs an image shape of a fixed length");
  const Value pixels = emit(BlockPixels{read_window(call, Extents(*axes, 1))},
                            {call[1], call[2], emitter.sizes({x.shape()[1], x.shape()[2]})});
  const Shape planes{x.shape()[0], floor_div(x.shape()[1], pixels.shape()[0])};
  const Value image_shape = emit(Concat{0}, {emitter.sizes(planes), call[1]});
  const Shape image = emit(Expand{}, {zero_like(x), call[1]}).shape();
  const Shape terms{planes.count(), pixels.shape().count()};
  // Each plane has a spare last element, which takes what falls in the pads.
  const Value sums =
      emit(ScatterElements{1, Merge::add}, {expand(zero_like(x), {planes.count(), image.count() + 1}),
                                            expand(reshape(pixels, {terms[1]}), terms), reshape(x, terms)});
  return emit(Reshape{.allow_zero = true}, {slice(sums, 1, 0, image.count()), image_shape});
}

Value lower_max_unpool(Arguments& call) {
  const Value x = call[0];
  require_float(x.fact());
  require(std::ranges::equal(x.shape(), call[1].shape(), may_equal), "the indices must have the shape {}, not {}",
          x.shape(), call[1].shape());
  const Window window = read_window(call, call.integers("kernel_shape"));
  window.check(x.fact());
  Shape shape = x.shape();
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + window.span(axis) - window.pads_before[axis] -
                      window.pads_after[axis];
  }
  if (call[2]) List(call[2].fact(), "the output shape").require_length(x.rank());
  const Value zeros =
      call[2] ? emit(Expand{}, {zero_like(x), reshape(call[2], {x.rank()})}) : expand(zero_like(x), shape);
  const auto flat = [](Value value) { return reshape(value, {value.shape().count()}); };
  return reshape(emit(ScatterElements{}, {flat(zeros), flat(call[1]), flat(x)}), zeros.shape());
}

constexpr Lowering lowerings[] = {
    {"Col2Im", 3, 3, Work::arithmetic, lower_col2im},
    {"MaxUnpool", 2, 3, Work::movement, lower_max_unpool},
};

}  // namespace

Lowerings unpool_lowerings() { return lowerings; }

}  // namespace sprat
