// Im2Col and Col2Im: their shape rules, meanings and lowerings.
#include "ops/windows/unfold.hpp"

#include <array>

#include "ops/core/counted.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// How many windows fit along each axis of an image of these spatial sizes.
Shape windows_in(const Window& window, const Shape& image) {
  return between(window.output_shape({Element::f32, joined({1, 1}, image)}, 1), 2, image.rank() + 2);
}

}  // namespace

Fact Unfold::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  const Extents none(window.rank(), 0);
  require(window.padding == Window::Padding::given && window.pads_before == none && window.pads_after == none &&
              !window.round_up,
          "Unfold takes a window without pads");
  Shape shape = window.output_shape(x, x.dim(1));
  shape.insert(shape.begin() + 2, window.kernel.begin(), window.kernel.end());
  return {x.element, std::move(shape)};
}

Strided Unfold::view_of(const Strided& input) const {
  const Extents extents = infer(std::array{Fact{Element::f32, Shape(input.extents)}}).shape.extents();
  Strided taps{extents, between(input.strides, 0, 2), input.offset};
  for (const Extents& steps : {window.dilations, window.strides}) {
    for (int axis = 0; axis < window.rank(); ++axis) {
      // A step that is never taken may be too long to multiply.
      taps.strides.push_back(extents[taps.strides.size()] == 1 ? 0 : steps[axis] * input.strides[2 + axis]);
    }
  }
  return taps;
}

Moves Unfold::moves(Facts /*inputs*/, std::span<const Strided> from, const Strided& to) const {
  return to.count() == 0 ? Moves{} : Moves{{0, view_of(from[0]), to}};
}

Window Col2Im::resolved(Facts inputs) const {
  return with_kernel(window, inputs[2].integers().value()).resolved(joined({1, 1}, inputs[1].integers().value()));
}

Fact Col2Im::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  require_rank(x, 3, "the input");
  const List image_list(inputs[1], "the image shape");
  const List kernel_list(inputs[2], "the block shape");
  image_list.require_length(window.rank());
  kernel_list.require_length(window.rank());
  const Shape image = image_list.dims().value_or(unknown_shape(window.rank()));
  require(std::ranges::all_of(image, may_be_size), "the image shape is {}, but must hold sizes", image);
  const std::optional<Shape> kernel = kernel_list.dims();
  if (!kernel || !kernel->is_known()) return {x.element, joined({x.shape[0], Dim::symbol()}, image)};

  const Dim windows = windows_in(with_kernel(window, kernel->extents()), image).count();
  const Dim channels = floor_div(x.shape[1], kernel->count());
  require(may_equal(channels * kernel->count(), x.shape[1]) && may_equal(x.shape[2], windows),
          "the input must have a multiple of {} rows and {} columns, not {}", kernel->count(), windows,
          between(x.shape, 1, 3));
  return {x.element, joined({x.shape[0], channels}, image)};
}

void Col2Im::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const Window given = resolved(facts_of(inputs));
  const Extents image = spatial(output.extents());
  const Strided windows = Strided::dense(windows_in(given, Shape(image)).extents());
  const int64_t taps = count_of(given.kernel);
  const int64_t window_count = windows.count();
  const int64_t pixels = count_of(image);
  visit_wide(output.element(), [&]<class Wide>(Wide) {
    CountedVector<Wide> sums(output.count());
    for_each_index(windows.extents, [&](const Extents& at) {
      const Window::Overlap overlap = given.overlap(at, image);
      for_each_index(overlap.kernel.extents, [&](const Extents& tap) {
        int64_t source = overlap.kernel.at(tap) * window_count + windows.at(at);
        for (int64_t i = overlap.input.at(tap); i < output.count(); i += pixels, source += taps * window_count) {
          sums[i] = wide::add(sums[i], inputs[0].get<Wide>(source));
        }
      });
    });
    for (int64_t i = 0; i < output.count(); ++i) output.set(i, sums[i]);
  });
}

namespace {

// As Pad takes them. Under auto_pad, they follow from sizes that may be free.
Shape pads_of(const Window& window, const Shape& input) {
  Shape pads(joined(window.pads_before, window.pads_after));
  for (int axis = 0; axis < window.rank() && window.padding != Window::Padding::given; ++axis) {
    const Dim& size = input[2 + axis];
    const Dim total = max((window.output_size(axis, size) - 1) * window.strides[axis] + window.span(axis) - size, 0);
    pads[axis] = window.padding == Window::Padding::same_upper ? floor_div(total, 2) : ceil_div(total, 2);
    pads[window.rank() + axis] = total - pads[axis];
  }
  return pads;
}

Value lower_im2col(Arguments& call) {
  Emitter& emitter = call.emitter();
  const Value x = call[0];
  require_number(x.fact());
  const Window window = read_own_window(call, call.integers("kernel_shape"));
  require_windows(window, x.fact());
  const Value padded =
      emit(Pad{}, {x, scalar_like(x, call.real("pad_value", 0)), emitter.sizes(pads_of(window, x.shape())),
                   constant_list(emitter, spatial(all_axes(x.rank())))});
  const Extents none(window.rank(), 0);
  return emit(Unfold{{window.kernel, window.strides, window.dilations, none, none}}, {padded});
}

Value lower_col2im(Arguments& call) {
  const std::optional<int> axes = List(call[1].fact(), "the image shape").length();
  if (!axes) fail(ErrorCode::unsupported, "Col2Im needs an image shape of a fixed length");
  return emit(Col2Im{read_window(call, Extents(*axes, 1))}, call.inputs());
}

const Registered<Lowering> lowerings{
    {"Col2Im", 3, 3, Work::arithmetic, lower_col2im},
    {"ai.sprat.Im2Col", 1, 1, Work::movement, lower_im2col},
};

}  // namespace
}  // namespace sprat
