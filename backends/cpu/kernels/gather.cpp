// Gather, for elements of any size.

#include "ops/gather.hpp"

#include <cstring>

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

// Small slices get a copy of fixed size, which is no call.
template <int64_t Bytes>
void copy_slices(const std::byte* from, const int64_t* positions, int64_t count, int64_t bytes, std::byte* to) {
  const int64_t size = Bytes > 0 ? Bytes : bytes;
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * size, from + positions[i] * size, size);
}

void bind_gather(Binder& binder, int axis) {
  const View data = binder.input(0, all_axes(binder.facts()[0].rank()), Fit::dense);
  const View indices = binder.input(1, all_axes(binder.facts()[1].rank()), Fit::dense);
  const View output = binder.output(all_axes(binder.output_extents().rank()), Fit::dense);
  const int64_t count = indices.count();
  const View checked = binder.temporary(Element::i64, {count}, {0});
  const int64_t size = data.extents[axis];
  const int64_t slices = count * count_of(Extents(data.extents.begin(), data.extents.begin() + axis));
  const int64_t bytes = output.count() / slices * static_cast<int64_t>(size_of(data.element));
  const auto copy = bytes == 4 ? copy_slices<4> : (bytes == 8 ? copy_slices<8> : copy_slices<0>);

  binder.add({.kernel = "gather", .run = [=](const Workspace& workspace) {
                auto* positions = checked.data<int64_t>();
                for (int64_t i = 0; i < count; ++i) {
                  const bool wide = indices.element == Element::i64;
                  positions[i] = index_in(wide ? indices.data<int64_t>()[i] : indices.data<int32_t>()[i], size);
                }
                const auto cycles = static_cast<double>(slices * (2 + bytes / 8));
                parallel(workspace.executor, cycles, slices, [&](Interval share, int) {
                  for (int64_t slice = share.begin; slice < share.end;) {
                    const int64_t run = std::min(share.end - slice, count - slice % count);
                    copy(data.bytes() + slice / count * size * bytes, positions + slice % count, run, bytes,
                         output.bytes() + slice * bytes);
                    slice += run;
                  }
                });
              }});
}

}  // namespace

Offer gather_kernel(const Problem& problem, Device& /*device*/) {
  const auto* gather = problem.as<Gather>();
  if (gather == nullptr || problem.epilogue) return {};
  const Element indices = problem.inputs[1].element;
  if (indices != Element::i64 && indices != Element::i32) return Decline{"the indices are neither int32 nor int64"};
  return Step{[axis = gather->axis](Binder& binder) { bind_gather(binder, axis); }};
}

}  // namespace sprat::cpu
