// Conversions of each element to another type, in whatever layout the input has.

#include "backends/cpu/bytes/words.hpp"
#include "backends/cpu/for_isa.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/simd/bytes.hpp"
#include "backends/cpu/simd/halves.hpp"
#include "backends/cpu/sweep.hpp"
#include "ops/quantized/quantize.hpp"

namespace sprat::cpu {
namespace {

template <class From, class To>
void convert_run(const std::byte* __restrict from, std::byte* __restrict to, int64_t count) {
  // The compiler vectorizes neither a load of bools nor the branches of `convert`.
  const auto* source = reinterpret_cast<const std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>*>(from);
  auto* target = reinterpret_cast<To*>(to);
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    constexpr auto low = static_cast<From>(std::numeric_limits<To>::min());
    constexpr auto high = static_cast<From>(std::numeric_limits<To>::max());
    int unusual = 0;
    for (int64_t i = 0; i < count; ++i) unusual |= !(source[i] >= low) | !(source[i] < high);
    if (unusual == 0) {
      for (int64_t i = 0; i < count; ++i) target[i] = static_cast<To>(source[i]);
      return;
    }
  }
  for (int64_t i = 0; i < count; ++i) target[i] = convert<To>(source[i]);
}

template <class T>
constexpr bool is_usual = std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, int32_t> ||
                          std::is_same_v<T, int64_t> || std::is_same_v<T, uint8_t> || std::is_same_v<T, bool>;

// Null unless both types are usual, or one is f32 and the other plain.
Converter direct_converter(Isa isa, Element from, Element to) {
  if (!is_plain(from) || !is_plain(to)) return nullptr;
  if (from == Element::f16 && to == Element::f32) return half_leaves(isa).widen;
  if (from == Element::f32 && to == Element::f16) return half_leaves(isa).narrow;
  if (from == Element::f32 && is_byte(to)) {
    return to == Element::u8 ? byte_leaves(isa).to_unsigned : byte_leaves(isa).to_signed;
  }
  return visit(from, [&]<class From>(std::type_identity<From>) {
    return visit(to, [&]<class To>(std::type_identity<To>) -> Converter {
      if constexpr (is_usual<From> && is_usual<To>) {
        return for_isa<convert_run<From, To>>(isa);
      } else if constexpr (std::is_same_v<From, float> || std::is_same_v<To, float>) {
        return convert_run<From, To>;
      } else {
        return nullptr;
      }
    });
  });
}

// Long rows are cut up, so that threads can share them.
class Conversion final : public Sweep {
 public:
  using Run = std::function<void(const std::byte* from, std::byte* to, int64_t count)>;

  Conversion(Binder& binder, double cycles_an_element, Run run) : run_(std::move(run)) {
    const Extents order = order_of(binder.input(0));
    // Gaps between short rows would cost more than a copy.
    const int64_t columns = order.empty() ? 1 : binder.output_extents()[order.back()];
    const Fit fit = columns >= shortest_row && columns <= longest_row ? Fit::rows : Fit::dense;
    const View input = binder.input(0, order, fit);
    const View output = binder.output(order, fit);
    input_ = as_rows(input, order);
    output_ = as_rows(output, order);
    source = matrix_of(input, order, columns);
    target = matrix_of(output, order, columns);
    if (columns > longest_row) {
      source = target = {nullptr, divide_up(output.count(), longest_row)};
      output_.extents[1] = input_.strides[0] = output_.strides[0] = longest_row;
    }
    count_ = output.count();
    cycles = cycles_an_element * static_cast<double>(count_);
  }

  void run(Interval rows, Ends ends, std::byte* /*scratch*/) const override {
    const auto* from = ends.source != nullptr ? reinterpret_cast<const std::byte*>(ends.source) : input_.bytes();
    auto* to = ends.target != nullptr ? reinterpret_cast<std::byte*>(ends.target) : output_.bytes();
    const auto pitch = [](const View& view) { return view.strides[0] * static_cast<int64_t>(size_of(view.element)); };
    const int64_t columns = output_.extents[1];
    // A run stays in L1, for the conversions that read it twice.
    const int64_t step = input_.strides[0] == columns && output_.strides[0] == columns ? longest_row / columns : 1;
    for (int64_t row = rows.begin; row < rows.end; row += step) {
      const int64_t end = std::min(std::min(row + step, rows.end) * columns, count_);
      run_(from + row * pitch(input_), to + row * pitch(output_), end - row * columns);
    }
  }

 private:
  static constexpr int64_t shortest_row = 16;
  static constexpr int64_t longest_row = 4096;

  Run run_;
  View input_;
  View output_;
  int64_t count_;
};

void add_conversion(Binder& binder, Task description, double cycles_an_element, Conversion::Run run) {
  binder.add(
      sweep_task(std::move(description), std::make_shared<Conversion>(binder, cycles_an_element, std::move(run))));
}

template <class From, class To>
Step coding_step(const char* kernel, void (*leaf)(const From*, To*, int64_t, float scale, uint8_t zero)) {
  return {[=](Binder& binder) {
    add_conversion(binder, {.kernel = kernel, .precision = "f32"}, 0.25,
                   [leaf, scale = binder.input(1), zero = binder.input(2)](auto* from, auto* to, int64_t count) {
                     leaf(reinterpret_cast<const From*>(from), reinterpret_cast<To*>(to), count, *scale.data(),
                          level_in(zero));
                   });
  }};
}

Offer cast_kernel(const Problem& problem, Device& device) {
  const auto* cast = problem.as<Cast>();
  if (cast == nullptr || problem.epilogue) return {};
  const Element given = problem.inputs[0].element;
  return Step{[op = *cast, given, direct = direct_converter(device.cpu.isa, given, cast->to)](Binder& binder) {
    if (direct != nullptr) return add_conversion(binder, {"cast"}, 0.5, direct);
    add_conversion(binder, {"cast"}, 2, [=](const std::byte* from, std::byte* to, int64_t count) {
      op.reference(std::array{Tensor(given, {count}, unowned(from))}, Tensor(op.to, {count}, unowned(to)));
    });
  }};
}

Offer byte_coding_kernel(const Problem& problem, Device& device) {
  const ByteLeaves& leaves = byte_leaves(device.cpu.isa);
  if (problem.as<Recode>() != nullptr) {
    return Step{[leaf = device.cpu.has_vbmi ? leaves.recode_with_vbmi : leaves.recode](Binder& binder) {
      add_conversion(binder, {.kernel = "recode", .precision = "int8"}, 0.25,
                     [leaf, table = binder.input(1, {0}, Fit::dense)](auto* from, auto* to, int64_t count) {
                       leaf(reinterpret_cast<const uint8_t*>(from), reinterpret_cast<uint8_t*>(to), count,
                            table.data<uint8_t>());
                     });
    }};
  }
  if (!converts_bytes(problem.op, problem.inputs)) return {};
  if (problem.as<Quantize>() != nullptr) return coding_step("quantize", leaves.quantize);
  return coding_step("dequantize", leaves.dequantize);
}

const Registered<Kernel> kernels{{"cpu-cast", cast_kernel}, {"cpu-byte-coding", byte_coding_kernel}};

}  // namespace
}  // namespace sprat::cpu
