// Constant factors and addends after a convolution or matrix product, folded into its weights and bias.
// BatchNormalization is one of each. Before that, subnormal numbers are taken out of all three.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "graph/passes/passes.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/pointwise/subnormals.hpp"
#include "ops/windows/conv.hpp"

namespace sprat::passes {
namespace {

Pattern linear(const Pattern& x, const Pattern& weights) {
  return node<Conv>(x, weights) | node<ConvTranspose>(x, weights) | node<MatMul>(x, weights);
}

// One finite number for each channel of `output`, if `factor` varies along no other axis.
std::optional<std::vector<float>> finite_factors(Value factor, Value output, int axis) {
  const auto numbers = by_channel(factor, output, axis);
  if (!numbers || !std::ranges::all_of(*numbers, [](double number) { return std::isfinite(number); })) return {};
  return std::vector<float>(numbers->begin(), numbers->end());
}

// Weights seen as [groups, repeats, channels of a group, run].
struct ChannelLayout {
  int64_t groups = 1;
  int64_t repeats = 1;
  int64_t run = 1;
};

ChannelLayout channel_layout(const Node& node, const Tensor& weights, int64_t channels) {
  const int64_t per_channel = weights.count() / channels;
  if (const auto* op = node.as<ConvTranspose>()) {
    const int64_t repeats = weights.extents().front() / op->groups;
    return {op->groups, repeats, per_channel / repeats};
  }
  if (const auto* op = node.as<MatMul>()) {
    const int64_t run = op->transpose_b ? weights.extents().back() : 1;
    return {1, per_channel / run, run};
  }
  return {1, 1, per_channel};
}

// Mapped weights may be unaligned, hence memcpy. Fixed blocks let the compiler use vectors.
template <class Factor>
void scale_span(const std::byte* from, float* to, int64_t count, Factor factor_at) {
  constexpr int64_t width = 8;
  int64_t i = 0;
  for (; i + width <= count; i += width) {
    std::array<float, width> block;
    std::memcpy(block.data(), from + i * sizeof(float), sizeof block);
    for (int64_t j = 0; j < width; ++j) block[j] *= factor_at(i + j);
    std::memcpy(to + i, block.data(), sizeof block);
  }
  for (; i < count; ++i) {
    std::memcpy(to + i, from + i * sizeof(float), sizeof(float));
    to[i] *= factor_at(i);
  }
}

Tensor scale_channels(const Tensor& weights, std::span<const float> factors, const ChannelLayout& layout) {
  Tensor result(Element::f32, weights.extents());
  const int64_t channels = std::ssize(factors) / layout.groups;
  int64_t done = 0;
  const auto scale_next = [&](int64_t count, auto factor_at) {
    scale_span(weights.bytes() + done * sizeof(float), result.data<float>() + done, count, factor_at);
    done += count;
  };
  for (int64_t block = 0; block < layout.groups * layout.repeats; ++block) {
    const std::span<const float> own = factors.subspan(block / layout.repeats * channels, channels);
    if (layout.run == 1) {
      scale_next(channels, [own](int64_t i) { return own[i]; });
      continue;
    }
    for (const float factor : own) scale_next(layout.run, [factor](int64_t) { return factor; });
  }
  weights.evict();
  return result;
}

// Sums by such weights may be exact, as a count under a window is, and then so may their quotients.
bool has_few_bits(const Tensor& weights) {
  for (int64_t i = 0; i < weights.count(); ++i) {
    if ((std::bit_cast<uint32_t>(weights.get<float>(i)) & 0xFFFF) != 0) return false;
  }
  return true;
}

// Larger weights are not worth a copy. Their factor moves ahead of the bias, where kernels apply it in registers.
constexpr int64_t most_scaled_weights = 1 << 16;

Rule scale_into_weights() {
  const Any x;
  const Constant weights;
  const Constant bias;
  const Constant factor;
  const Constant divisor;
  const Pattern product = linear(x, weights);
  const Pattern affine = product | (product + bias);
  return {"scale into weights", affine * factor | affine / divisor, [=](const Match& m) {
            const Node& node = m.node(product);
            const Tensor& unscaled = m[weights].fact().constant;
            if (unscaled.count() == 0) return decline;
            if (!has_one_reader(m[weights]) && !is_small_constant(m[weights])) {
              return m.refuse("the weights are shared, and would be stored twice");
            }
            if (m.root().shape() != m[product].shape() || (m[bias] && !is_small_constant(m[bias]))) return decline;
            if (m[divisor] && !is_small_constant(m[divisor])) return decline;
            if (m[divisor] && has_few_bits(unscaled)) return m.refuse("a reciprocal would round exact quotients");
            const Value scale = m[factor] ? m[factor] : scalar_like(m[divisor], 1) / m[divisor];
            const int axis = node.as<MatMul>() ? m[product].rank() - 1 : 1;
            const auto factors = finite_factors(scale, m[product], axis);
            if (!factors) return m.refuse("the factor is not one finite number for each channel");
            const Tensor scaled =
                unscaled.count() <= most_scaled_weights
                    ? scale_channels(unscaled, *factors, channel_layout(node, unscaled, factors->size()))
                    : Tensor();
            Value result;
            if (scaled && !is_faint(scaled)) {
              result = emit(*node.op(), {m[x], m[x].emitter().constant(scaled)});
            } else {
              Extents extents(m[product].rank() - axis, 1);
              extents[0] = std::ssize(*factors);
              if (!m[bias] && m[factor] && m[factor].shape().count() == extents[0]) return decline;
              result = m[product] * m[x].emitter().constant(Tensor::of(extents, *factors));
            }
            return m[bias] ? result + m[bias] * scale : result;
          }};
}

// Only after a product, whose rounding is loose anyway. Elsewhere (x + big) - big may be meant to round x.
Rule merge_biases() {
  const Constant first;
  const Constant second;
  const Pattern head = shared(node_if(takes_epilogue, {}));
  const Pattern product = head | head * Constant();
  return {"merge biases", product + first + second, [=](const Match& m) {
            if (!is_small_constant(m[first]) || !is_small_constant(m[second])) return decline;
            const Value sum = m[first] + m[second];
            return is_small_constant(sum) ? m[product] + sum : decline;
          }};
}

// Huge inputs may give such weights a meaning, so they are scaled by a power of two, which is exact.
Rule lift_faint_weights() {
  const Any x;
  const Constant weights;
  return {"lift faint weights", linear(x, weights), [=](const Match& m) {
            constexpr int lifted_exponent = -24;  // No input makes a sum overflow, and the way back is a normal number.
            const Tensor& faint = m[weights].fact().constant;
            if (!is_faint(faint)) return decline;
            float largest = 0;
            for (int64_t i = 0; i < faint.count(); ++i) largest = std::max(largest, std::abs(faint.get<float>(i)));
            if (largest == 0) return decline;
            const std::array factor{std::ldexp(1.0F, lifted_exponent - std::ilogb(largest))};
            const Value lifted = m[x].emitter().constant(scale_channels(faint, factor, {.run = faint.count()}));
            return emit(*m.root_node().op(), {m[x], lifted}) * scalar_like(lifted, 1 / factor[0]);
          }};
}

// Else a dead channel would hand them on to the next layer. A guard such as `+ 1e-40` is faint, and so stays.
Rule clear_biases_and_factors() {
  const Constant numbers;
  const Pattern head = shared(node_if(takes_epilogue, {}));
  const Pattern biased = head | shared(head + Constant());
  const Pattern scaled = biased | shared(biased * Constant());
  return {"clear subnormals", (scaled + numbers) | (biased * numbers), [=](const Match& m) {
            const Tensor& given = m[numbers].fact().constant;
            if (!is_small_constant(m[numbers]) || is_faint(given)) return decline;
            const Tensor cleared(Element::f32, given.extents());
            std::copy_n(given.bytes(), given.byte_size(), cleared.bytes());
            clear_subnormals({cleared.data<float>(), cleared.data<float>() + cleared.count()});
            if (cleared == given) return decline;
            Values operands = m.root_node().inputs;
            std::ranges::replace(operands, m[numbers], m.root().emitter().constant(cleared));
            return emit(*m.root_node().op(), operands);
          }};
}

Rules weight_rules() { return {scale_into_weights(), merge_biases()}; }

const Registered<Topic> topics{{"weight", Phase::folding, weight_rules}};

}  // namespace

Rules subnormal_rules() { return {lift_faint_weights(), clear_biases_and_factors()}; }

}  // namespace sprat::passes
