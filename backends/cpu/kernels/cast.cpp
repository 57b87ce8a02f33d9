// Casts, in whatever layout the input has.

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/halves.hpp"

namespace sprat::cpu {
namespace {

template <class From, class To>
void convert_run(const std::byte* from, std::byte* to, int64_t count) {
  const auto* source = reinterpret_cast<const From*>(from);
  std::transform(source, source + count, reinterpret_cast<To*>(to), [](From x) { return convert<To>(x); });
}

// Null unless one side is f32 and the other is plain.
Converter direct_converter(Isa isa, Element from, Element to) {
  const bool widens = to == Element::f32;
  const Element other = widens ? from : to;
  if ((!widens && from != Element::f32) || !is_plain(other)) return nullptr;
  if (other == Element::f16) return widens ? half_leaves(isa).widen : half_leaves(isa).narrow;
  return visit(other, [&]<class Other>(std::type_identity<Other>) -> Converter {
    return widens ? convert_run<Other, float> : convert_run<float, Other>;
  });
}

// Over memory that outlives it.
Tensor stretch_of(const View& view, Interval share) {
  return {view.element, {share.size()}, {std::shared_ptr<void>(), view.bytes() + share.begin * size_of(view.element)}};
}

}  // namespace

Offer cast_kernel(const Problem& problem, Device& device) {
  const auto* cast = problem.as<Cast>();
  if (cast == nullptr || problem.epilogue) return {};
  return Step{
      [op = *cast, direct = direct_converter(device.cpu.isa, problem.inputs[0].element, cast->to)](Binder& binder) {
        const Extents order = order_of(binder.input(0));
        const View input = binder.input(0, order, Fit::dense);
        const View output = binder.output(order, Fit::dense);
        const int64_t count = output.count();
        const double cycles = (direct != nullptr ? 0.5 : 2) * static_cast<double>(count);
        binder.add({.kernel = "cast", .run = [=](const Workspace& workspace) {
                      parallel(workspace.executor, cycles, count, [&](Interval share, int) {
                        const Tensor from = stretch_of(input, share);
                        const Tensor to = stretch_of(output, share);
                        if (direct != nullptr) return direct(from.bytes(), to.bytes(), share.size());
                        op.reference({&from, 1}, to);
                      });
                    }});
      }};
}

}  // namespace sprat::cpu
