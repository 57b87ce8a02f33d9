// Casts to and from f32, in whatever layout the input has.

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/halves.hpp"

namespace sprat::cpu {
namespace {

template <class From, class To>
void convert_run(const std::byte* from, std::byte* to, int64_t count) {
  const auto* source = reinterpret_cast<const From*>(from);
  std::transform(source, source + count, reinterpret_cast<To*>(to), convert<To, From>);
}

Converter converter(Isa isa, Element from, Element to) {
  const bool widens = to == Element::f32;
  if (from == Element::f16 || to == Element::f16) return widens ? half_leaves(isa).widen : half_leaves(isa).narrow;
  return visit(widens ? from : to, [&]<class Other>(std::type_identity<Other>) -> Converter {
    return widens ? convert_run<Other, float> : convert_run<float, Other>;
  });
}

}  // namespace

Offer cast_kernel(const Problem& problem, Device& device) {
  const auto* cast = problem.as<Cast>();
  if (cast == nullptr || problem.epilogue) return {};
  const Element from = problem.inputs[0].element;
  if (!is_plain(from) || !is_plain(cast->to)) return Decline{"an element type is not plain"};
  if (from != Element::f32 && cast->to != Element::f32) return Decline{"neither side is f32"};
  return Step{[run = converter(device.cpu.isa, from, cast->to)](Binder& binder) {
    const Extents order = order_of(binder.input(0));
    const View input = binder.input(0, order, Fit::dense);
    const View output = binder.output(order, Fit::dense);
    binder.add({.kernel = "cast", .run = [=, count = output.count()](const Workspace& workspace) {
                  parallel(workspace.executor, 0.5 * static_cast<double>(count), count, [&](Interval share, int) {
                    run(input.bytes() + share.begin * size_of(input.element),
                        output.bytes() + share.begin * size_of(output.element), share.size());
                  });
                }});
  }};
}

}  // namespace sprat::cpu
