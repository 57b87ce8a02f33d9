// Random operators. One procedure draws uniform numbers, and the distributions are formulas over them.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "ops/core/counted.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// Each call gives the seed of one run. Copies share the series.
class Seeds {
 public:
  static constexpr uint64_t step = 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio.

  explicit Seeds(std::optional<uint64_t> first)
      : next_(std::make_shared<std::atomic<uint64_t>>(first ? *first : fresh())) {}

  uint64_t operator()() const { return next_->fetch_add(step, std::memory_order_relaxed); }

 private:
  static uint64_t fresh() {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }

  std::shared_ptr<std::atomic<uint64_t>> next_;
};

// SplitMix64's output function. Of a counter, it gives random bits with no chain from one to the next.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

template <class Real>
void fill_uniform(const Tensor& tensor, uint64_t seed) {
  constexpr int digits = std::numeric_limits<Real>::digits;
  constexpr Real unit = Real{1} / static_cast<Real>(int64_t{1} << digits);
  uint64_t counter = scramble(seed);
  for (Real& number : std::span(tensor.data<Real>(), tensor.count())) {
    number = static_cast<Real>(static_cast<int64_t>(scramble(counter += Seeds::step) >> (64 - digits))) * unit;
  }
}

Shape shape_from(const Fact& sizes) {
  const List list(sizes, "the shape");
  Shape shape = list.dims().value_or(unknown_shape(list.length().value()));
  require(std::ranges::all_of(shape, may_be_size), "the shape {} has a negative size", shape);
  return shape;
}

Extents extents_from(const Tensor& sizes) { return Fact::of(sizes).integers().value(); }

// `count` tensors of numbers in [0, 1), in the type in which `element` is computed.
Values uniforms(Arguments& call, const Shape& shape, Element element, int count = 1) {
  require(is_float(element), "the type is {}, but must be a float", element);
  const Element drawn = element == Element::f64 ? element : Element::f32;
  const Seeds seeds(call.has("seed") ? std::optional(scramble(std::bit_cast<uint32_t>(call.real("seed", 0))))
                                     : std::nullopt);
  const auto infer = [=](Facts inputs) { return MaybeFacts(count, Fact{drawn, shape_from(inputs[0])}); };
  const auto run = [=](Tensors inputs) {
    std::vector<Tensor> outputs;
    for (int i = 0; i < count; ++i) {
      const Tensor& output = outputs.emplace_back(drawn, extents_from(inputs[0]));
      drawn == Element::f64 ? fill_uniform<double>(output, seeds()) : fill_uniform<float>(output, seeds());
    }
    return outputs;
  };
  return call.emitter().emit(Procedure{"Random", count, infer, run}, {call.emitter().sizes(shape)});
}

Value scaled(Value x, double scale, double shift) {
  const Value product = x * scalar_like(x, scale);
  return product + scalar_like(x, shift);
}

Value uniform(Arguments& call, const Shape& shape, Element element) {
  const double low = call.real("low", 0);
  return scaled(uniforms(call, shape, element)[0], call.real("high", 1) - low, low);
}

// By the method of Box and Muller.
Value normal(Arguments& call, const Shape& shape, Element element) {
  const Values drawn = uniforms(call, shape, element, 2);
  const Value logarithm = compute(Function::log, {scaled(drawn[0], -1, 1)});
  const Value radius = compute(Function::sqrt, {logarithm * scalar_like(logarithm, -2)});
  const Value angle = drawn[1] * scalar_like(radius, 2 * std::numbers::pi);
  return scaled(radius * compute(Function::cos, {angle}), call.real("scale", 1), call.real("mean", 0));
}

Element read_type(Arguments& call, Element fallback) {
  return call.has("dtype") ? element_numbered(call.integer("dtype")) : fallback;
}

// The shape and the default type are those of the input, if there is one.
template <Value (*distribution)(Arguments&, const Shape&, Element)>
Value draw(Arguments& call) {
  const Value like = call[0];
  const Element element = read_type(call, like ? like.element() : Element::f32);
  return cast(distribution(call, like ? like.shape() : Shape(call.integers("shape")), element), element);
}

Value lower_bernoulli(Arguments& call) {
  const Value chance = call[0];
  const Value drawn = uniforms(call, chance.shape(), chance.element())[0];
  return cast(compute(Function::less, {drawn, cast(chance, drawn.element())}), read_type(call, chance.element()));
}

// (logits [batch, classes], uniform numbers [batch, samples]) gives the class in whose share each number falls.
struct Multinomial {
  static constexpr std::string_view name = "Multinomial";
  Element element = Element::i32;

  Fact infer(Facts inputs) const {
    require(may_equal(inputs[0].dim(0), inputs[1].dim(0)), "{} rows cannot draw with {}", inputs[0].dim(0), inputs[1]);
    return {element, inputs[1].shape};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    if (output.count() == 0) return;
    const int64_t samples = output.extents()[1];
    CountedVector<double> ends(inputs[0].extents()[1]);
    int64_t next = 0;
    for (int64_t first = 0; first < output.count(); first += samples) {
      for (double& logit : ends) logit = inputs[0].get<double>(next++);
      const double peak = std::accumulate(ends.begin(), ends.end(), -double{INFINITY}, wide::max<double>);
      require(std::isfinite(peak), "the largest logit of row {} is {}, but must be finite", first / samples, peak);
      double total = 0;
      for (double& end : ends) end = total += std::exp(end - peak);
      for (int64_t i = first; i < first + samples; ++i) {
        output.set(i, std::ranges::upper_bound(ends, inputs[1].get<double>(i) * total) - ends.begin());
      }
    }
  }

  bool operator==(const Multinomial&) const = default;
};

Value lower_multinomial(Arguments& call) {
  require_float(call[0].fact());
  require_rank(call[0].fact(), 2, "the input");
  const Element element = read_type(call, Element::i32);
  require(element == Element::i32 || element == Element::i64, "the type is {}, but must be int32 or int64", element);
  const Shape shape{call[0].shape()[0], call.integer("sample_size", 1)};
  return emit(Multinomial{element}, {call[0], uniforms(call, shape, Element::f64)[0]});
}

// (shape, ratio) gives which elements are kept. The numbers are those of NumPy's RandomState, so that the first run
// with a seed drops the same elements as ONNX's reference.
Procedure dropout_mask(const Seeds& seeds) {
  const auto infer = [](Facts inputs) { return MaybeFacts{Fact{Element::boolean, shape_from(inputs[0])}}; };
  const auto run = [=](Tensors inputs) {
    const auto ratio = inputs[1].get<double>(0);
    require(ratio >= 0 && ratio < 1, "the ratio is {}, but must be at least 0 and less than 1", ratio);
    const Tensor mask(Element::boolean, extents_from(inputs[0]));
    std::mt19937 bits(static_cast<uint32_t>(seeds()));
    const auto next = [&] {
      const uint64_t high = bits() >> 5;
      return static_cast<double>(high << 26 | bits() >> 6) * 0x1p-53;
    };
    std::generate_n(mask.data<bool>(), mask.count(), [&] { return ratio == 0 || next() >= ratio; });
    return std::vector{mask};
  };
  return {"Dropout", 1, infer, run};
}

Values drop(Arguments& call, Value x, Value given_ratio, Value trains) {
  require_one_element(given_ratio.fact(), "the ratio");
  require_one_element(trains.fact(), "the training mode");
  const Value wide = x.element() == Element::f64 ? x : cast(x, Element::f32);
  const Value asked = cast(reshape(given_ratio, {}), wide.element());
  const Value ratio = compute(Function::where, {reshape(trains, {}), asked, scalar_like(wide, 0)});
  const Seeds seeds(call.has("seed") ? std::optional<uint64_t>(call.integer("seed")) : std::nullopt);
  const Value mask = call.emitter().emit(dropout_mask(seeds), {call.emitter().sizes(x.shape()), ratio})[0];
  const Value kept = wide * cast(mask, wide.element());
  return {cast(kept / scaled(ratio, -1, 1), x.element()), mask};
}

Values lower_dropout(Arguments& call) {
  call.ignore({"ratio", "seed"});
  const Value x = call[0];
  if (call[2] && call[2].fact().scalar() != 0) {
    const Value ratio = call[1] ? call[1] : scalar_like(x, 0.5);
    if (ratio.fact().scalar() != 0) return drop(call, x, ratio, call[2]);
  }
  if (call.output_count() == 1) return {x};
  const Value kept = call.emitter().constant(Tensor::scalar(call.version() < 10 ? x.element() : Element::boolean, 1));
  return {x, emit(Expand{}, {kept, call.emitter().sizes(x.shape())})};
}

const Registered<Lowering> lowerings{
    {"Bernoulli", 1, 1, Work::movement, lower_bernoulli},       {"Dropout", 1, 3, Work::movement, lower_dropout},
    {"Multinomial", 1, 1, Work::movement, lower_multinomial},   {"RandomNormal", 0, 0, Work::movement, draw<normal>},
    {"RandomNormalLike", 1, 1, Work::movement, draw<normal>},   {"RandomUniform", 0, 0, Work::movement, draw<uniform>},
    {"RandomUniformLike", 1, 1, Work::movement, draw<uniform>},
};

}  // namespace
}  // namespace sprat
