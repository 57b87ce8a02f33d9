#include "backends/cuda/command.hpp"

#include <bit>

namespace sprat::cuda {

std::string precision_of(const Command& command) {
  for (const auto& operand : command.operands) {
    if (is_narrow_float(operand.view.element)) return precision_name(operand.view.element);
  }
  return {};
}

std::string definition_of(const KernelCall& call, const Grid& grid) {
  return text(R"(#include "backends/cuda/device/{}"
namespace sprat::cuda {{
{}
extern "C" __global__ void __launch_bounds__({}{}) run(const __grid_constant__ {} arguments) {{
  await_earlier_kernels();
  {}(arguments);
}}
}}
)",
              call.header, call.declarations, grid.threads, call.loads_first ? ", 1" : "", call.arguments,
              call.function);
}

Interval span_of(const Strided& view) {
  if (view.count() == 0) return {view.offset, view.offset};
  Interval span{view.offset, view.offset + 1};
  for (int axis = 0; axis < view.rank(); ++axis) {
    (view.strides[axis] < 0 ? span.begin : span.end) += (view.extents[axis] - 1) * view.strides[axis];
  }
  return span;
}

void require_countable(const Strided& view) {
  // Leaves room for the threads of a last block that lie past the end.
  constexpr int64_t most = (int64_t{1} << 31) - (1 << 20);
  if (view.count() > most || span_of(view).size() > most) {
    fail(ErrorCode::too_large, "a tensor of {} is too large for the GPU, where the limit is {} elements", view.extents,
         most);
  }
}

std::string_view type_name(Element element) {
  // clang-format off
  switch (element) {
    case Element::f32: return "f32";
    case Element::f16: return "f16";
    case Element::bf16: return "bf16";
    case Element::f64: return "f64";
    case Element::i8: return "i8";
    case Element::i16: return "i16";
    case Element::i32: return "i32";
    case Element::i64: return "i64";
    case Element::u8: return "u8";
    case Element::u16: return "u16";
    case Element::u32: return "u32";
    case Element::u64: return "u64";
    case Element::boolean: return "boolean";
    default: return "u8";  // The small ones, which are only copied.
  }
  // clang-format on
}

std::string literal(float value) { return text("__uint_as_float({:#x}U)", std::bit_cast<uint32_t>(value)); }

// Granlund and Montgomery's method. With a dividend below 2^31, its one addition cannot overflow.
Divisor divisor(int64_t value) {
  const auto by = static_cast<uint64_t>(std::max<int64_t>(value, 1));
  const auto shift = static_cast<unsigned>(std::bit_width(by - 1));
  return {static_cast<int>(by), static_cast<unsigned>((((uint64_t{1} << shift) - by) << 32) / by + 1), shift};
}

Grid grid_for(int64_t count, uint32_t threads) {
  return {.x = static_cast<uint32_t>(divide_up(count, threads)), .threads = threads};
}

int widest_vector(const Strided& view, int axis) {
  if (view.strides[axis] != 1) return 1;
  int64_t bits = 8 | view.offset | view.extents[axis];
  for (int other = 0; other < view.rank(); ++other) {
    if (other != axis && view.extents[other] > 1) bits |= view.strides[other];
  }
  return static_cast<int>(bits & -bits);
}

}  // namespace sprat::cuda
