// Quantize and Dequantize: their shape rules, references and lowerings.
#include "ops/quantized/quantize.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/lowering.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/cast.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

void check_parameters(Facts inputs, const ScaleBlocks& blocks) {
  const Fact& scale = inputs[1];
  const Fact& zero = inputs[2];
  require(scale.element == Element::f32 && zero.element == Element::f32,
          "the scales and zero points are {} and {}, but must be float32", scale.element, zero.element);
  require(blocks.size >= 1, "the size of a block is {}, but must be at least 1", blocks.size);
  Shape counts = inputs[0].shape;
  if (blocks.size > 1) {
    require(blocks.axis >= 0 && blocks.axis < counts.rank(), "the input has rank {}, so no axis {}", counts.rank(),
            blocks.axis);
    require_rank(scale, counts.rank(), "the scales of blocks");
    counts[blocks.axis] = ceil_div(counts[blocks.axis], blocks.size);
  }
  const auto check_fits = [](const Fact& given, const Shape& wanted, bool may_be_one, std::string_view what) {
    const auto fits = [&](const Dim& size, const Dim& full) {
      return may_equal(size, full) || (may_be_one && size == 1);
    };
    require(
        given.rank() <= wanted.rank() && std::equal(given.shape.rbegin(), given.shape.rend(), wanted.rbegin(), fits),
        "{} are {}, which does not fit {}", what, given.shape, wanted);
  };
  check_fits(scale, counts, true, "the scales");
  check_fits(zero, scale.shape, false, "the zero points");
  if (zero.rank() > 0) require_rank(zero, scale.rank(), "the zero points");
}

// Consecutive elements. With a step of 0, they share a parameter.
struct Run {
  int64_t first;
  int64_t count;
  const float* scales;
  int64_t scale_step;
  const float* zeros;
  int64_t zero_step;
};

template <class Body>
void for_runs(Tensors inputs, const ScaleBlocks& blocks, Body body) {
  const Extents& extents = inputs[0].extents();
  if (inputs[0].count() == 0) return;
  const Tensor scales = inputs[1].detached();
  const Tensor zeros = inputs[2].detached();
  const int64_t zero_step = zeros.count() == 1 ? 0 : 1;
  const auto run_at = [&](int64_t first, int64_t count, int64_t entry, int64_t step) {
    body(Run{first, count, scales.data<float>() + entry, step, zeros.data<float>() + entry * zero_step,
             step * zero_step});
  };
  if (scales.count() == 1) return run_at(0, inputs[0].count(), 0, 0);

  const Strided entries = Strided::dense(joined(Extents(extents.rank() - scales.rank(), 1), scales.extents()));
  int last = extents.rank() - 1;  // The last axis along which the scales vary.
  while (entries.extents[last] == 1) --last;
  const auto size_along = [&](int axis) { return axis == blocks.axis ? std::min(blocks.size, extents[axis]) : 1; };
  const int64_t row = count_of(between(extents, last, extents.rank()));
  const int64_t shared = row / extents[last] * size_along(last);
  int64_t first = 0;
  for_each_index(between(extents, 0, last), [&](const Extents& index) {
    int64_t entry = 0;
    for (int axis = 0; axis < last; ++axis) {
      entry += index[axis] / size_along(axis) % entries.extents[axis] * entries.strides[axis];
    }
    if (shared == 1) run_at(first, row, entry, 1);
    for (int64_t done = 0; shared > 1 && done < row; done += shared) {
      run_at(first + done, std::min(shared, row - done), entry++, 0);
    }
    first += row;
  });
}

float rounded_to(Element precision, float x) {
  if (precision == Element::f16) return static_cast<Half>(x);
  return precision == Element::bf16 ? static_cast<float>(static_cast<Bfloat>(x)) : x;
}

Values with_parameters(Value x, Value scale, Value zero) {
  // Beside one scale, a free count of zero points can only be 1.
  if (scale && zero && scale.rank() == 0 && !zero.shape().is_known()) zero = single(zero);
  const auto as_floats = [&](Value given, double fallback) {
    return given ? cast(given, Element::f32) : x.emitter().constant(Tensor::scalar(Element::f32, fallback));
  };
  return {x, as_floats(scale, 1), as_floats(zero, 0)};
}

}  // namespace

std::optional<std::pair<float, float>> Quantize::range() const {
  if (is_small_float(to)) return {};
  const auto levels = static_cast<float>(1 << bits_of(to));
  const bool is_signed = to == Element::i2 || to == Element::i4 || to == Element::i8 || to == Element::i16;
  return is_signed ? std::pair(-levels / 2, levels / 2 - 1) : std::pair(0.0F, levels - 1);
}

Fact Quantize::infer(Facts inputs) const {
  require(is_small_float(to) || is_small_integer(to) || (is_integer(to) && bits_of(to) <= 16),
          "the output is {}, but must be an integer of at most 16 bits or a float of at most 8", to);
  check_parameters(inputs, blocks);
  return {to, inputs[0].shape};
}

void Quantize::reference(Tensors inputs, const Tensor& output) const {
  const auto limits = range();
  std::array<float, 256> block;
  for_runs(inputs, blocks, [&](const Run& run) {
    for (int64_t i = 0; i < run.count;) {
      const int64_t first = run.first + i;
      const std::span numbers(block.data(), std::min(std::ssize(block), run.count - i));
      read_numbers(inputs[0], first, numbers);
      for (float& x : numbers) {
        const float zero = run.zeros[i * run.zero_step];
        x = rounded_to(precision, x / run.scales[i++ * run.scale_step]);
        if (limits) {
          x = std::clamp(std::nearbyint(x) + zero, limits->first, limits->second);
        } else if (zero != 0) {  // Adding 0 would lose the sign of -0.
          x += zero;
        }
      }
      write_numbers({.to = to, .saturate = saturate}, numbers, output, first);
    }
  });
}

Fact Dequantize::infer(Facts inputs) const {
  const Element element = inputs[0].element;
  require(is_integer(element) || is_small_integer(element) || is_small_float(element),
          "the input is {}, but must be of integers or of floats of at most 8 bits", element);
  check_parameters(inputs, blocks);
  return {Element::f32, inputs[0].shape};
}

void Dequantize::reference(Tensors inputs, const Tensor& output) const {
  for_runs(inputs, blocks, [&](const Run& run) {
    const std::span numbers(output.data<float>() + run.first, run.count);
    read_numbers(inputs[0], run.first, numbers);
    if (run.scale_step == 0) {
      std::ranges::for_each(numbers, [zero = *run.zeros, scale = *run.scales](float& x) { x = (x - zero) * scale; });
      return;
    }
    for (int64_t i = 0; i < run.count; ++i) numbers[i] = (numbers[i] - run.zeros[i * run.zero_step]) * run.scales[i];
  });
  inputs[0].evict();
}

Value quantize(const Quantize& op, Value x, Value scale, Value zero) {
  return emit(op, with_parameters(cast(x, Element::f32), scale, zero));
}

Value dequantize(Value x, Value scale, Value zero, const ScaleBlocks& blocks) {
  return emit(Dequantize{blocks}, with_parameters(x, scale, zero));
}

Value quantize_whole(Value x, Value scale, Value zero, Element fallback) {
  return quantize({zero ? zero.element() : fallback}, x, single(scale), single(zero));
}

Values quantize_dynamically(Value x) {
  require_float(x.fact());
  const Value zero = scalar_like(x, 0);
  const auto extreme = [&](Reduce::Kind kind, Function function) {
    return compute(function, {reshape(reduce(kind, x, all_axes(x.rank())), {}), zero});
  };
  const Value low = extreme(Reduce::Kind::min, Function::min);
  const Value range = extreme(Reduce::Kind::max, Function::max) - low;
  const Value is_empty = compute(Function::equal, {range, zero});
  const Value scale = compute(Function::where, {is_empty, scalar_like(x, 1), range / scalar_like(x, 255)});
  const Value zero_point = quantize({}, zero - low, scale, {});
  return {quantize({}, x, scale, zero_point), scale, zero_point};
}

Value along_axis(Value numbers, int64_t axis, int rank) {
  if (!numbers || numbers.shape().count() == 1) return single(numbers);
  require_rank(numbers.fact(), 1, "the scales and zero points of an axis");
  Shape shape(rank - axis_in(axis, rank), 1);
  shape[0] = numbers.shape()[0];
  return reshape(numbers, shape);
}

Value single(Value number) {
  if (number) require_one_element(number.fact(), "a scale or zero point of a whole tensor");
  return number ? reshape(number, {}) : number;
}

Value narrowed(Value x, Element to) {
  require(is_float(to), "the output is {}, but must be a float", to);
  return round_to(x, to);
}

Value needed(const Arguments& call, size_t input) {
  require(static_cast<bool>(call[input]), "input {} is missing", input);
  return call[input];
}

namespace {

struct Parameters {
  Value scale;
  Value zero;
  ScaleBlocks blocks;
};

Parameters read_parameters(Arguments& call) {
  const int64_t axis = call.integer("axis", 1);
  const int64_t size = call.integer("block_size", 0);
  const int rank = call[0].rank();
  require(size >= 0, "the block size is {}, but must not be negative", size);
  if (size == 0 || call[1].shape().count() == 1) {
    return {along_axis(call[1], axis, rank), along_axis(call[2], axis, rank)};
  }
  const bool has_one_zero = call[2] && call[2].shape().count() == 1;
  return {call[1], has_one_zero ? single(call[2]) : call[2], {axis_in(axis, rank), size}};
}

Element read_element(Arguments& call, std::string_view name, Element fallback) {
  const int64_t number = call.integer(name, 0);
  return number == 0 ? fallback : element_numbered(number);
}

Value lower_quantize(Arguments& call) {
  const auto [scale, zero, blocks] = read_parameters(call);
  const Element to = read_element(call, "output_dtype", zero ? zero.element() : Element::u8);
  require(!zero || zero.element() == to, "the output is {}, but the zero point is of another type", to);
  const Element named = read_element(call, "precision", scale.element());
  const Element precision = is_narrow_float(named) ? named : Element::f32;
  return quantize({to, blocks, precision, call.flag("saturate", true)}, cast(call[0], precision),
                  cast(scale, precision), zero);
}

Value lower_dequantize(Arguments& call) {
  const auto [scale, zero, blocks] = read_parameters(call);
  require(!zero || zero.element() == call[0].element(), "the input is {}, but the zero point is of another type",
          call[0].element());
  const Element to = read_element(call, "output_dtype", is_float(scale.element()) ? scale.element() : Element::f32);
  return narrowed(dequantize(call[0], scale, zero, blocks), to);
}

const Registered<Lowering> lowerings{
    {"DequantizeLinear", 2, 3, Work::movement, lower_dequantize},
    {"DynamicQuantizeLinear", 1, 1, Work::movement, [](Arguments& call) { return quantize_dynamically(call[0]); }},
    {"QuantizeLinear", 2, 3, Work::movement, lower_quantize},
    {"com.microsoft.DequantizeLinear", 2, 3, Work::movement, lower_dequantize},
    {"com.microsoft.QuantizeLinear", 2, 3, Work::movement, lower_quantize},
};

}  // namespace
}  // namespace sprat
