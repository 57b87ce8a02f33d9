// Elementwise work that no Program holds: comparisons, logic, Where, and arithmetic on integers and doubles.
// Operands that are not contiguous are first spelled out block by block, so a function needs one loop for each type.

#include <atomic>
#include <bit>

#include "backends/cpu/blocks.hpp"
#include "backends/cpu/for_isa.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "ops/pointwise/scalar.hpp"
#include "ops/reference.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t block_elements = 1024;

using Inputs = std::array<const std::byte*, 3>;
// False if an integer is divided by zero. Bools are taken as bytes, with which the compiler vectorizes.
using Loop = bool (*)(const Inputs& inputs, std::byte* output, int64_t count);
using Loops = Loop (*)(Isa);

template <auto formula, class Result, class... Arguments>
void map(int64_t count, Result* __restrict results, const Arguments*... inputs) {
  for (int64_t i = 0; i < count; ++i) results[i] = formula(inputs[i]...);
}

template <auto formula, class... Arguments>
bool apply(const Inputs& inputs, std::byte* output, int64_t count) {
  using Result = decltype(formula(Arguments{}...));
  [&]<size_t... I>(std::index_sequence<I...>) {
    map<formula>(count, reinterpret_cast<Result*>(output), reinterpret_cast<const Arguments*>(inputs[I])...);
  }(std::index_sequence_for<Arguments...>());
  return true;
}

template <auto formula, class T>
bool divide(const Inputs& inputs, std::byte* output, int64_t count) {
  const auto* divisors = reinterpret_cast<const T*>(inputs[1]);
  if (std::is_integral_v<T> && std::count(divisors, divisors + count, 0) > 0) return false;
  return apply<formula, T, T>(inputs, output, count);
}

template <auto formula, class... Arguments>
constexpr Loops loop = for_isa<apply<formula, Arguments...>>;

template <auto formula, class T>
constexpr Loops division = for_isa<divide<formula, T>>;

template <class T>
T quotient(T a, T b) {
  // Doubles divide narrower integers exactly, and a vector at a time.
  if (sizeof(T) < sizeof(double)) return static_cast<T>(static_cast<int64_t>(static_cast<double>(a) / b));
  if (std::signed_integral<T> && b == static_cast<T>(-1)) return wide::subtract<T>(0, a);
  return a / b;
}

template <class Bits>
Bits choose(uint8_t condition, Bits a, Bits b) {
  const Bits mask = -static_cast<Bits>(condition != 0);  // It is as often random as not, so a branch would be slow.
  return (a & mask) | (b & ~mask);
}

// The functions to which only the width of an element matters.
template <class Bits>
Loops loop_on_bits(Function function) {
  // clang-format off
  switch (function) {
    using enum Function;
    case where: return loop<choose<Bits>, uint8_t, Bits, Bits>;
    case logical_not: return loop<[](uint8_t x) { return x == 0; }, uint8_t>;
    case logical_and: case bit_and: return loop<[](Bits a, Bits b) -> Bits { return a & b; }, Bits, Bits>;
    case logical_or: case bit_or: return loop<[](Bits a, Bits b) -> Bits { return a | b; }, Bits, Bits>;
    case bit_xor: return loop<[](Bits a, Bits b) -> Bits { return a ^ b; }, Bits, Bits>;
    default: return nullptr;
  }
  // clang-format on
}

template <class T>
Loops comparison(Function function) {
  // clang-format off
  switch (function) {
    using enum Function;
    case is_nan: return loop<[](T x) { return std::isnan(x); }, T>;
    case equal: return loop<[](T a, T b) { return a == b; }, T, T>;
    case less: return loop<[](T a, T b) { return a < b; }, T, T>;
    case less_or_equal: return loop<[](T a, T b) { return a <= b; }, T, T>;
    default: return nullptr;
  }
  // clang-format on
}

template <class T>
Loops loop_on_numbers(Function function) {
  if constexpr (std::is_integral_v<T>) {
    if (function == Function::shift_left) return loop<scalar::shift_left<T>, T, T>;
    if (function == Function::shift_right) return loop<scalar::shift_right<T>, T, T>;
  } else {
    if (function == Function::sqrt) return loop<[](T x) { return std::sqrt(x); }, T>;
    if (function == Function::floor) return loop<[](T x) { return std::floor(x); }, T>;
    if (function == Function::ceil) return loop<[](T x) { return std::ceil(x); }, T>;
    if (function == Function::clamp) {
      return loop<[](T x, T low, T high) { return std::min(std::max(x, low), high); }, T, T, T>;
    }
  }
  // clang-format off
  switch (function) {
    using enum Function;
    case abs: return loop<scalar::magnitude<T>, T>;
    case neg: return loop<[](T x) { return wide::multiply(x, static_cast<T>(-1)); }, T>;
    case add: return loop<wide::add<T>, T, T>;
    case sub: return loop<wide::subtract<T>, T, T>;
    case mul: return loop<wide::multiply<T>, T, T>;
    case pow: return loop<[](T x) { return wide::multiply(x, x); }, T>;  // Only a square is asked for.
    case max: return loop<wide::max<T>, T, T>;
    case min: return loop<wide::min<T>, T, T>;
    case div: return division<quotient<T>, T>;
    case mod: return division<scalar::floored_remainder<T>, T>;
    case fmod: return division<scalar::truncated_remainder<T>, T>;
    default: return comparison<T>(function);
  }
  // clang-format on
}

// By the element type of the last input. Null if there is none.
Loops find_loop(Function function, Element element) {
  constexpr std::array by_size{loop_on_bits<uint8_t>, loop_on_bits<uint16_t>, loop_on_bits<uint32_t>,
                               loop_on_bits<uint64_t>};
  if (const Loops found = by_size.at(std::countr_zero(size_of(element)))(function)) return found;
  // clang-format off
  switch (element) {
    case Element::f32: return comparison<float>(function);
    case Element::f64: return loop_on_numbers<double>(function);
    case Element::i8: return loop_on_numbers<int8_t>(function);
    case Element::i32: return loop_on_numbers<int32_t>(function);
    case Element::u32: return loop_on_numbers<uint32_t>(function);
    case Element::i64: return loop_on_numbers<int64_t>(function);
    case Element::u8: case Element::boolean: return loop_on_numbers<uint8_t>(function);
    default: return nullptr;
  }
  // clang-format on
}

// Part of an operand. Strides count elements.
struct Patch {
  const std::byte* first;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  int64_t stride;

  bool is_dense() const { return (columns == 1 || stride == 1) && (rows == 1 || pitch == columns); }
  bool operator==(const Patch&) const = default;
};

template <class Bits>
void spell_out(Patch patch, std::byte* dense) {
  for (int64_t row = 0; row < patch.rows; ++row) {
    const Bits* from = reinterpret_cast<const Bits*>(patch.first) + row * patch.pitch;
    Bits* to = reinterpret_cast<Bits*>(dense) + row * patch.columns;
    if (patch.stride == 0) {
      std::fill_n(to, patch.columns, Bits{*from});
    } else {
      for (int64_t i = 0; i < patch.columns; ++i) to[i] = from[i * patch.stride];
    }
  }
}

// `views` are the output, which is dense, and then the inputs.
bool run_blocks(Isa isa, Loop run_loop, const std::vector<View>& views, const Blocks& blocks, Interval share) {
  constexpr std::array spell_out_by_size{for_isa<spell_out<uint8_t>>, for_isa<spell_out<uint16_t>>,
                                         for_isa<spell_out<uint32_t>>, for_isa<spell_out<uint64_t>>};
  alignas(64) std::array<std::array<std::byte, block_elements * sizeof(uint64_t)>, 3> copies;
  std::array<Patch, 3> copied{};  // A scalar, or a row that repeats, serves many blocks.
  for (int64_t index = share.begin; index < share.end; ++index) {
    const Blocks::Block block = blocks[index];
    const auto start = [&](size_t i) {
      return views[i].bytes() + block.offsets[i] * static_cast<int64_t>(size_of(views[i].element));
    };
    Inputs inputs{};
    for (size_t i = 1; i < views.size(); ++i) {
      const Patch patch{start(i), block.rows, block.columns, blocks.rows().strides[i], blocks.columns().strides[i]};
      inputs[i - 1] = patch.is_dense() ? patch.first : copies[i - 1].data();
      if (patch.is_dense() || std::exchange(copied[i - 1], patch) == patch) continue;
      spell_out_by_size[std::countr_zero(size_of(views[i].element))](isa)(patch, copies[i - 1].data());
    }
    if (!run_loop(inputs, start(0), block.rows * block.columns)) return false;
  }
  return true;
}

void bind_logic(Binder& binder, Isa isa, const Pointwise& op, Loop run_loop) {
  const Extents& extents = binder.output_extents();
  const Extents order = elementwise_order(binder);
  std::vector<View> views{binder.output(order, Fit::dense)};
  for (int i = 0; i < std::ssize(binder.facts()); ++i) {
    views.push_back(binder.input(i).spread_to(extents));
  }
  if (op.function == Function::clamp) {
    for (const double bound : {op.alpha, op.beta}) {
      const View view = binder.constant(Tensor::scalar(Element::f64, bound));
      views.push_back(view.spread_to(extents));
    }
  }
  Nest nest(std::vector<Strided>(views.begin(), views.end()), order);
  const Nest::Loop columns = nest.pop();
  const Nest::Loop rows = nest.pop();
  const Blocks blocks(std::move(nest), rows, columns, block_elements, block_elements);

  binder.add(
      {.kernel = "logic", .run = [=, cycles = static_cast<double>(count_of(extents)) / 2](const Workspace& workspace) {
         std::atomic<bool> is_defined = true;
         parallel(workspace.executor, cycles, blocks.count(), [&](Interval share, int) {
           if (!run_blocks(isa, run_loop, views, blocks, share)) is_defined = false;
         });
         require(is_defined, "an integer is divided by zero");
       }});
}

Offer logic_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as<Pointwise>();
  if (op == nullptr || problem.epilogue) return {};
  if (op->function == Function::pow && problem.inputs[1].scalar() != 2) return Decline{"a power other than a square"};
  const Loops found = find_loop(op->function, problem.inputs.back().element);
  if (found == nullptr) return Decline{"no loop for this function and element type"};
  return Step{[found, isa = device.cpu.isa, op = *op](Binder& binder) { bind_logic(binder, isa, op, found(isa)); }};
}

const Registered<Kernel> kernels{{"cpu-logic", logic_kernel}};

}  // namespace
}  // namespace sprat::cpu
