#include "backends/cuda/kernels/products/multiplier.hpp"

#include "backends/cuda/kernels/loops.hpp"

namespace sprat::cuda {

Multiplier::Multiplier(const Problem& problem, Device& device, int column_axis, bool pads, Arrange arrange)
    : device_(device),
      column_axis_(column_axis),
      arrange_(std::move(arrange)),
      program_(problem.epilogue),
      library_epilogue_(library_epilogue(problem, column_axis, device)) {
  const Tensor& weights = problem.inputs[1].constant;
  if (!weights || weights.count() == 0) return;
  const Element element = device.options.precision;
  const Strided layout = arrange_(Strided::dense(weights.extents())).value();
  weights_ = device.weights.upload(weights, layout, element, pads ? full_vector(element) : 1);
}

View Multiplier::right(Binder& binder) const {
  if (weights_) return *weights_;
  View given = binder.input(1);
  if (!arrange_(given)) given = binder.copied(given, all_axes(given.rank()));
  return given.as(arrange_(given).value());
}

void Multiplier::bind(Binder& binder, const Product& product, const std::optional<LibraryProduct>& convolution) const {
  const Extents order = with_innermost(all_axes(binder.output_extents().rank()), column_axis_);
  const Epilogue epilogue(binder, program_, order);
  const ProductBinding binding{binder, device_, product, order, epilogue, program_.has_value(), library_epilogue_};
  // Groups of columns are no batch of matrices, even where they lie like one.
  const auto matrices = product.columns() == epilogue.columns() ? cublas_product(product, device_) : std::nullopt;

  Ways ways;
  const auto offer = [&](const Ways& more) { ways.insert(ways.end(), more.begin(), more.end()); };
  if (matrices) offer(library_ways(binding, *matrices));
  if (convolution) offer(library_ways(binding, *convolution));
  offer(mma_ways(binder, device_, product, epilogue));
  offer(thin_ways(binder, device_, product, epilogue));
  const Ways plain = plain_ways(binder, device_, product, epilogue);
  offer(plain);
  choose_among(binder, std::move(ways), plain.front());
}

}  // namespace sprat::cuda
