#include "backends/cuda/kernels/products/library_product.hpp"

#include <cmath>

#include "ops/shape_rules.hpp"

namespace sprat::cuda {
namespace {

using Kind = module::Operation::Kind;

// As cuBLASLt needs a matrix: its rows, along one axis, are contiguous along the other and do not overlap.
bool has_rows(const Strided& view, int row_axis, int column_axis) {
  return view.strides[column_axis] == 1 && view.strides[row_axis] >= view.extents[column_axis] && view.strides[1] >= 0;
}

// Only dense images have precompiled engines in cuDNN.
bool suits(Kind kind, const View& view) {
  if (kind == Kind::product) return has_rows(view, 2, 3);
  return view.is_dense() && view.offset * size_of(view.element) % 16 == 0;
}

// An image of one spatial axis is one line high.
Extents as_image(int64_t count, const Extents& sizes, int64_t channels) {
  return {count, sizes.rank() == 1 ? 1 : sizes.front(), sizes.back(), channels};
}

// `x` has its channels second.
View image_of(const View& x) {
  const Extents extents = as_image(x.extents[0], spatial(x.extents), x.extents[1]);
  return x.as(x.permuted(channels_last(x.rank())).reshaped(extents).value());
}

Staged dense_image(const View& image, const Device& device) {
  return Staged::unless(suits(Kind::convolution, image), image, device.options.precision);
}

// Turns a ConvTranspose's pads into those of a convolution of its output, if there are any. Up to a stride's worth of
// them at the end are never read, and cuDNN has more engines for pads that are equal at both ends.
bool make_pads_forward(Window& window) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    int64_t& after = window.pads_after[axis];
    after = std::clamp(window.pads_before[axis], after, after + window.strides[axis] - 1);
    if (window.pads_before[axis] < 0 || after < 0) return false;
  }
  return true;
}

void describe_window(const Window& window, module::Operation& operation) {
  for (int axis = 0, own = 2 - window.rank(); own < 2; ++axis, ++own) {
    operation.pads_before[own] = window.pads_before[axis];
    operation.pads_after[own] = window.pads_after[axis];
    operation.strides[own] = window.strides[axis];
    operation.dilations[own] = window.dilations[axis];
  }
}

// How many times slower than at its best the library is on 16-bit operands of these sizes.
double handicap(const Product& product, int64_t channels) {
  // Rows that are not whole vectors leave it only its slowest kernels.
  if (channels % 8 != 0 || product.columns() % 8 != 0) return 3;
  // Its quick convolutions load many channels of one tap at a time.
  return product.taps() > 1 && channels < 32 ? 2 : 1;
}

double call_time(const ProductBinding& binding, const LibraryCall& call) {
  const Product& product = binding.product;
  const Element element = binding.device.options.precision;
  const double multiprocessors = binding.device.gpu.properties().multiprocessors;
  const auto results = static_cast<double>(product.results.count());
  const int64_t channels = call.x.form().extents.back() / call.operation.groups;
  const double depth = product.taps() * channels;
  const double rate = is_narrow_float(element) ? library_narrow_rate : library_f32_rate;
  const double multiplying = 2 * results * depth / (multiprocessors * rate);
  // At best each multiprocessor has one square tile, and neighbours share some of their loads.
  const double least_side = call.operation.kind == Kind::product ? 32 : 64;
  const double side = std::max(least_side, std::sqrt(results / multiprocessors));
  const double loading = 2 * side * depth * size_of(element) / (1.5 * l2_rate);
  const double moving = memory_time(product.bytes(binding.epilogue), binding.device);
  return library_call_time + call.staging_time(binding.device) +
         (is_narrow_float(element) ? handicap(product, channels) : 1) * std::max({multiplying, loading, moving});
}

// The output, or an operand that broadcasts to it, as the call would see it. Empty if the call cannot take it.
std::optional<View> as_result(const ProductBinding& binding, const LibraryProduct& library, const View& view) {
  const Strided ordered = view.broadcast_to(binding.binder.output_extents()).permuted(binding.order);
  const std::optional<Strided> layout = ordered.reshaped(library.y);
  const Kind kind = library.call.operation.kind;
  // Only cuBLASLt can leave its sums in f32.
  if (!layout || (view.element != binding.device.options.precision && kind != Kind::product)) return {};
  const View result = view.as(*layout);
  return suits(kind, result) ? std::optional(result) : std::nullopt;
}

std::optional<LibraryCall> with_epilogue(const ProductBinding& binding, const LibraryProduct& library) {
  LibraryCall call = library.call;
  if (!binding.has_program) return call;
  const Element element = binding.device.options.precision;
  if (call.operation.kind == Kind::input_gradient) return {};
  if (!binding.library_epilogue || binding.epilogue.output().element != element) return {};
  const LibraryEpilogue& epilogue = *binding.library_epilogue;
  if (call.operation.kind == Kind::product && epilogue.activation > module::Activation::relu) return {};
  if (epilogue.addend) {
    const std::optional<View> addend = as_result(binding, library, binding.binder.input(*epilogue.addend));
    if (!addend || addend->element != element) return {};
    call.addend = Staged(*addend);
  }
  if (epilogue.bias) call.bias = Staged(*epilogue.bias);
  call.operation.activation = epilogue.activation;
  call.operation.low = epilogue.low;
  call.operation.high = epilogue.high;
  return call;
}

// The sums go to `output` if there is one, or else to a temporary.
bool call_then_finish(const ProductBinding& binding, const LibraryProduct& library, const std::optional<View>& output,
                      int engine) {
  const View y = output.value_or(View{Strided::dense(library.y), binding.device.options.precision});
  const auto plan = library.call.plan(binding.device, y, engine);
  if (!plan) return false;
  Binder& binder = binding.binder;
  const View sums =
      output ? binding.epilogue.output() : binder.temporary(y.element, binder.output_extents(), binding.order);
  library.call.add_to(binder, plan, sums.as(y));
  binder.add(binding.epilogue.finishing_task(sums, 0));
  return true;
}

}  // namespace

std::optional<LibraryProduct> cublas_product(const Product& product, const Device& device) {
  const bool is_plain = product.window.rank() == 0 && product.results.is_dense() && product.channels() > 0;
  if (!is_plain || !device.allows("cublas")) return {};
  const Extents batches = product.batches();
  const int64_t count = count_of(batches);
  const int64_t depth = product.channels();
  const auto x =
      product.left.broadcast_to(joined(batches, {product.rows(), depth})).reshaped({1, count, product.rows(), depth});
  const auto w = product.right.sliced(product.right.rank() - 1, 0, depth)
                     .broadcast_to(joined(batches, {product.columns(), 1, depth}))
                     .reshaped({1, count, product.columns(), depth});
  if (!x || !w || std::max(x->count(), w->count()) > int64_t{1} << 30) return {};
  const Element element = device.options.precision;
  return LibraryProduct{{.name = text("cublas {}", product.name),
                         .flops = product.flops(),
                         .operation = {.kind = Kind::product},
                         .x = Staged::unless(has_rows(*x, 2, 3), product.left.as(*x), element),
                         .w = Staged::unless(has_rows(*w, 2, 3) || has_rows(*w, 3, 2), product.right.as(*w), element)},
                        {1, count, product.rows(), product.columns()}};
}

std::optional<LibraryProduct> cudnn_convolution(const Product& product, const View& x, const Window& window,
                                                const Extents& output, const Device& device) {
  if (window.rank() > 2 || x.count() == 0 || !device.allows("cudnn")) return {};
  const Element element = device.options.precision;
  const int64_t groups = product.batches().front();
  const int64_t channels = product.right.extents.back();
  const View image = image_of(x);
  const View filters = product.right.as(product.right.reshaped(as_image(output[1], window.kernel, channels)).value());
  LibraryCall call{.name = "cudnn conv",
                   .flops = product.flops(),
                   .operation = {.kind = Kind::convolution, .groups = groups},
                   .x = channels > product.channels() ? Staged(image, element, channels) : dense_image(image, device),
                   .w = dense_image(filters, device)};
  describe_window(window, call.operation);
  return LibraryProduct{call, as_image(output[0], spatial(output), output[1])};
}

std::optional<LibraryProduct> cudnn_input_gradient(const Product& product, const View& x, Window window,
                                                   const Extents& output, const Device& device) {
  if (window.rank() > 2 || x.count() == 0 || !device.allows("cudnn") || !make_pads_forward(window)) return {};
  const auto filters = product.right.sliced(3, 0, product.channels())
                           .permuted({0, 3, 2, 1})
                           .reshaped(as_image(x.extents[1], window.kernel, product.columns()));
  if (!filters) return {};
  LibraryCall call{.name = "cudnn input gradient",
                   .flops = product.flops(),
                   .operation = {.kind = Kind::input_gradient, .groups = product.batches().front()},
                   .x = dense_image(image_of(x), device),
                   .w = dense_image(product.right.as(*filters), device)};
  describe_window(window, call.operation);
  return LibraryProduct{call, as_image(output[0], spatial(output), output[1])};
}

std::optional<LibraryProduct> cudnn_weight_gradient(const View& x, const View& dy, const Window& window, int64_t groups,
                                                    const Device& device) {
  if (window.rank() > 2 || x.count() == 0 || !device.allows("cudnn")) return {};
  const int64_t channels = x.extents[1] / groups;
  LibraryCall call{.name = "cudnn weight gradient",
                   .flops = 2.0 * dy.count() * channels * count_of(window.kernel),
                   .operation = {.kind = Kind::weight_gradient, .groups = groups},
                   .x = dense_image(image_of(x), device),
                   .w = dense_image(image_of(dy), device)};
  describe_window(window, call.operation);
  return LibraryProduct{call, as_image(dy.extents[1], window.kernel, channels)};
}

Ways library_ways(const ProductBinding& binding, const LibraryProduct& library) {
  const double time = call_time(binding, library.call);
  const std::optional<View> output = as_result(binding, library, binding.epilogue.output());
  Ways ways;
  if (const std::optional<LibraryCall> whole = with_epilogue(binding, library); whole && output) {
    add_engines(ways, binding.device, time, [&binding, call = *whole, y = *output](int engine) {
      const auto plan = call.plan(binding.device, y, engine);
      if (plan) call.add_to(binding.binder, plan, y);
      return plan != nullptr;
    });
  }
  if (binding.has_program || !output) {
    const double finishing =
        launch_time + round_trip_time + memory_time(2 * bytes_of(binding.epilogue.output()), binding.device);
    add_engines(ways, binding.device, time + finishing, [&binding, &library, output](int engine) {
      return call_then_finish(binding, library, output, engine);
    });
  }
  return ways;
}

}  // namespace sprat::cuda
