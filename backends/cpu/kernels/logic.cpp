// Comparisons, operations on bools, and Where.

#include <bit>

#include "backends/cpu/blocks.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

// The output, then the inputs. Strides count elements.
struct Run {
  std::array<std::byte*, 4> starts;
  const Nest::Offsets& strides;
  int64_t count;
};
using Loop = void (*)(const Run&);

template <class Formula, class Result, class... Arguments>
void loop(const Run& run) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    const std::tuple inputs{reinterpret_cast<const Arguments*>(run.starts[I + 1])...};
    const std::array strides{run.strides[I + 1]...};
    auto* results = reinterpret_cast<Result*>(run.starts[0]);
    for (int64_t i = 0, count = run.count; i < count; ++i)
      results[i] = Formula{}(std::get<I>(inputs)[i * strides[I]]...);
  }(std::index_sequence_for<Arguments...>());
}

struct Choose {
  template <class T>
  T operator()(bool condition, T a, T b) const {
    const T mask = -static_cast<T>(condition);  // A mask is as often random as not, so a branch would be slow.
    return (a & mask) | (b & ~mask);
  }
};

template <class Compare>
Loop comparison(Element element) {
  if (element == Element::f32) return loop<Compare, bool, float, float>;
  if (element == Element::i64) return loop<Compare, bool, int64_t, int64_t>;
  return element == Element::i32 ? loop<Compare, bool, int32_t, int32_t> : nullptr;
}

template <class Bits>
constexpr Loop where = loop<Choose, Bits, bool, Bits, Bits>;

// By the element type of the last input. Null if there is none.
Loop find_loop(Function function, Element element) {
  constexpr std::array by_size{where<uint8_t>, where<uint16_t>, where<uint32_t>, where<uint64_t>};
  // clang-format off
  switch (function) {
    case Function::equal: return comparison<std::equal_to<>>(element);
    case Function::less: return comparison<std::less<>>(element);
    case Function::less_or_equal: return comparison<std::less_equal<>>(element);
    case Function::logical_not: return loop<std::logical_not<>, bool, bool>;
    case Function::logical_and: return loop<std::bit_and<bool>, bool, bool, bool>;
    case Function::logical_or: return loop<std::bit_or<bool>, bool, bool, bool>;
    case Function::where: return by_size.at(std::countr_zero(size_of(element)));
    default: return nullptr;
  }
  // clang-format on
}

void bind_logic(Binder& binder, Loop run_loop) {
  constexpr int64_t block_elements = 4096;
  const Extents& extents = binder.output_extents();
  const Extents order = elementwise_order(binder);
  std::vector<View> views{binder.output(order, Fit::lanes)};
  for (int i = 0; i < std::ssize(binder.facts()); ++i)
    views.push_back(binder.input(i).as(binder.input(i).broadcast_to(extents)));
  Nest nest(std::vector<Strided>(views.begin(), views.end()), order);
  const Nest::Loop columns = nest.pop();
  const Nest::Loop rows = nest.pop();
  const Blocks blocks(std::move(nest), rows, columns, block_elements, block_elements);

  binder.add(
      {.kernel = "logic", .run = [=, cycles = 2 * static_cast<double>(count_of(extents))](const Workspace& workspace) {
         const auto run_block = [&](const Blocks::Block& block) {
           for (int64_t row = 0; row < block.rows; ++row) {
             Run run{.strides = columns.strides, .count = block.columns};
             for (size_t i = 0; i < views.size(); ++i) {
               const auto size = static_cast<int64_t>(size_of(views[i].element));
               run.starts[i] = views[i].bytes() + (block.offsets[i] + row * rows.strides[i]) * size;
             }
             run_loop(run);
           }
         };
         parallel(workspace.executor, cycles, blocks.count(), [&](Interval share, int) {
           for (int64_t i = share.begin; i < share.end; ++i) run_block(blocks[i]);
         });
       }});
}

}  // namespace

Offer logic_kernel(const Problem& problem, Device& /*device*/) {
  const auto* op = problem.as<Pointwise>();
  if (op == nullptr || problem.epilogue) return {};
  const Loop found = find_loop(op->function, problem.inputs.back().element);
  if (found == nullptr) return Decline{"no loop for this function and element type"};
  return Step{[found](Binder& binder) { bind_logic(binder, found); }};
}

}  // namespace sprat::cpu
