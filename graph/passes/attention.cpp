// Attention, spelled out as Softmax(q kᵀ * scale + mask) v.
#include <cmath>

#include "graph/passes/passes.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/reductions/normalize.hpp"

namespace sprat::passes {
namespace {

// Adding a score to this or less leaves it as it is, so a mask may add it in place of choosing it.
constexpr double swamping = -1e30;

bool is_usable_scale(double scale) { return scale > 0 && std::isnormal(static_cast<float>(scale)); }

Value swapped_if(bool swap, Value x) { return swap ? transpose(x, last_two_swapped(x.rank())) : x; }

struct AttentionPattern {
  Floats q, k, v, bias, mask;
  Any keep, drop;
  Scalar factor, divisor, filler;

  Pattern scores = node<MatMul>(q, k);
  Pattern scaled = scores * factor | scores / divisor | scores;
  Pattern chosen = where(keep, scaled, filler) | where(drop, filler, scaled) | scaled;
  Pattern biased = (chosen + bias) | chosen;
  Pattern softmax = node<Softmax>((biased + mask) | biased);
  Pattern cleaned = where(apply(Function::is_nan, softmax), all(0), softmax);
  Pattern result = node<MatMul>(cleaned | softmax, v);

  // All that is added to the scores; null if nothing is.
  Value total_mask(const Match& m) const {
    const auto zero = [&] { return scalar_like(m[q], 0); };
    Value total;
    if (m[keep]) total = emit(Pointwise{Function::where}, {m[keep], zero(), m[filler]});
    if (m[drop]) total = emit(Pointwise{Function::where}, {m[drop], m[filler], zero()});
    for (const Value addend : {m[bias], m[mask]}) {
      if (addend) total = total ? total + addend : addend;
    }
    return total;
  }

  Value operator()(const Match& m) const {
    const double scale = m[factor] ? m.number(factor) : m[divisor] ? 1 / m.number(divisor) : 1;
    if (!is_usable_scale(scale)) return m.refuse("the scale is not a positive, normal number");
    if (m[filler] && !(m.number(filler) <= swamping)) return m.refuse("masked scores are set to more than -1e30");
    if (m.as<Softmax>(softmax).axis != m[softmax].rank() - 1) return m.refuse("the Softmax is not over the last axis");
    const bool mask_adds_keys = m[scores].shape().back() == 1 && m[softmax].shape().back() != 1;
    if (mask_adds_keys) return m.refuse("the mask has more keys than the scores");
    Values inputs{m[q], swapped_if(!m.as<MatMul>(scores).transpose_b, m[k]),
                  swapped_if(m.as<MatMul>(result).transpose_b, m[v])};
    if (const Value total = total_mask(m)) inputs.push_back(with_rank(total, std::max(total.rank(), 2)));
    return emit(Attention{static_cast<float>(scale), static_cast<bool>(m[cleaned])}, inputs);
  }
};

Rule attention() {
  const AttentionPattern pattern;
  return {"attention idiom", pattern.result, pattern};
}

// Exporters scale q, k or both, before or after they split the heads. `input` is which of the two.
Rule scale_into_attention(int input) {
  const Floats x;
  const Scalar factor;
  const Scalar divisor;
  const Pattern scaled = x * factor | x / divisor;
  const Pattern inner_view = node_if(is_view, {scaled});
  const Pattern outer_view = node_if(is_view, {scaled | inner_view});
  const Pattern operand = scaled | outer_view;
  const Pattern whole = input == 0 ? node<Attention>(operand) : node<Attention>(Any(), operand);
  return {"scale into attention", whole, [=](const Match& m) {
            Attention op = m.as<Attention>(whole);
            const double scale = m[factor] ? op.scale * m.number(factor) : op.scale / m.number(divisor);
            if (!is_usable_scale(scale) || m[x].shape() != m[scaled].shape()) return decline;
            op.scale = static_cast<float>(scale);
            Values inputs = m.root_node().inputs;
            inputs[input] = m[x];
            for (const Pattern& view : {inner_view, outer_view}) {
              if (m[view]) inputs[input] = emit_on(m.node(view), inputs[input]);
            }
            return emit(op, inputs);
          }};
}

Rules attention_rules() { return {attention(), scale_into_attention(0), scale_into_attention(1)}; }

const Registered<Topic> topics{{"attention", Phase::idioms, attention_rules}};

}  // namespace
}  // namespace sprat::passes
