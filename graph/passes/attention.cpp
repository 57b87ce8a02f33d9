// Attention, spelled out as Softmax(q kᵀ * scale + mask) v.
#include <algorithm>
#include <cmath>

#include "graph/passes/passes.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/normalize.hpp"

namespace sprat::passes {
namespace {

// Adding a score to this or less leaves it as it is, so a mask may add it in place of choosing it.
constexpr double swamping = -1e30;

bool is_usable_scale(double scale) { return scale > 0 && std::isnormal(static_cast<float>(scale)); }

Value swapped_if(bool swap, Value x) { return swap ? transpose(x, last_two_swapped(x.rank())) : x; }

// What broadcasts against `scores` as `x` does, once the scores' leading axes are reshaped to those of `regrouped`.
// Null if no Reshape gives that.
Value with_leading_axes(Value x, const Shape& scores, const Shape& regrouped) {
  const auto kept =
      std::mismatch(scores.rbegin(), scores.rend(), regrouped.rbegin(), regrouped.rend()).first - scores.rbegin();
  if (kept < 2 || x.rank() > scores.rank()) return {};
  const Shape own = with_rank(x, scores.rank()).shape();
  const Shape leading(own.begin(), own.end() - kept);
  Shape shape(own.end() - kept, own.end());
  if (leading == Shape(scores.begin(), scores.end() - kept)) {
    shape.insert(shape.begin(), regrouped.begin(), regrouped.end() - kept);
  } else if (leading.count() != 1) {
    return {};
  }
  return reshape(x, shape);
}

// A mask may stretch the scores of one query or one key, which Attention would refuse.
Value with_rows(Value x, const Dim& rows) {
  const Dim own = x.shape().rbegin()[1];
  return own == rows || (own.is_known() && own != 1) ? x : expand(x, {rows, 1});
}

Value sum_of(std::initializer_list<Value> terms) {
  Value total;
  for (const Value term : terms) {
    if (term) total = total ? total + term : term;
  }
  return total;
}

struct AttentionPattern {
  Floats q, k, v, bias, mask, window_mask;
  Any keep, drop;
  Scalar factor, divisor, filler;
  Constant head_factors;

  Pattern scores = node<MatMul>(q, k);
  Pattern scaled = scores * factor | scores / divisor | scores * head_factors | scores;
  Pattern chosen = where(keep, scaled, filler) | where(drop, filler, scaled) | scaled;
  Pattern biased = (chosen + bias) | chosen;
  Pattern masked = (biased + mask) | biased;
  // Shifted windows have a mask for each window of an image, and get an axis of their own while it is added.
  Pattern windows = reshaped(masked);
  Pattern shifted = reshaped((windows + window_mask + window_mask) | (windows + window_mask));
  Pattern softmax = node<Softmax>(shifted | masked);
  Pattern cleaned = where(apply(Function::is_nan, softmax), all(0), softmax);
  Pattern result = node<MatMul>(cleaned | softmax, v);

  // All that is added to the scores before any Reshape; null if nothing is.
  Value total_mask(const Match& m) const {
    const auto zero = [&] { return scalar_like(m[q], 0); };
    Value choice;
    if (m[keep]) choice = emit(Pointwise{Function::where}, {m[keep], zero(), m[filler]});
    if (m[drop]) choice = emit(Pointwise{Function::where}, {m[drop], m[filler], zero()});
    return sum_of({choice, m[bias], m[mask]});
  }

  Value operator()(const Match& m) const {
    const double scale = m[factor] ? m.number(factor) : m[divisor] ? 1 / m.number(divisor) : 1;
    if (!is_usable_scale(scale)) return m.refuse("the scale is not a positive, normal number");
    if (m[filler] && !(m.number(filler) <= swamping)) return m.refuse("masked scores are set to more than -1e30");
    if (m.as<Softmax>(softmax).axis != m[softmax].rank() - 1) return m.refuse("the Softmax is not over the last axis");
    if (m[head_factors] && m[head_factors].shape().count() == 1) return decline;  // It has been tried as `factor`.
    if (m[head_factors] && m[head_factors].shape().back() != 1) return m.refuse("the scale differs from key to key");
    Values inputs{m[head_factors] ? m[q] * m[head_factors] : m[q], swapped_if(!m.as<MatMul>(scores).transpose_b, m[k]),
                  swapped_if(m.as<MatMul>(result).transpose_b, m[v])};
    if (const Value total = total_mask(m)) {
      inputs[0] = with_rows(inputs[0], m[softmax].shape().rbegin()[1]);
      inputs[1] = with_rows(inputs[1], inputs[2].shape().rbegin()[1]);
      inputs.push_back(total);
    }
    if (m[shifted] && !add_window_mask(m, inputs)) return m.refuse("a Reshape mixes the scores' queries or keys");
    if (inputs.size() > 3) inputs[3] = with_rank(inputs[3], std::max(inputs[3].rank(), 2));
    const Value attended = emit(Attention{static_cast<float>(scale), static_cast<bool>(m[cleaned])}, inputs);
    return m[shifted] ? reshape(attended, m.root().shape()) : attended;
  }

  bool add_window_mask(const Match& m, Values& inputs) const {
    const Shape& shape = m[shifted].shape();
    const Value sum = m.node(shifted).inputs.front();
    if (m.node(windows).inputs.front().shape() != shape || sum.shape() != m[windows].shape()) return false;
    for (Value& input : inputs) {
      input = with_leading_axes(input, shape, sum.shape());
      if (!input) return false;
    }
    const bool is_added_twice = std::ranges::count(producer_of(sum)->inputs, m[windows]) == 0;
    inputs.resize(4);
    inputs[3] = sum_of({inputs[3], m[window_mask], is_added_twice ? m[window_mask] : Value()});
    return true;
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
  const Pattern stretched = node<Expand>(scaled | outer_view);
  const Pattern operand = scaled | outer_view | stretched;
  const Pattern whole = input == 0 ? node<Attention>(operand) : node<Attention>(Any(), operand);
  return {"scale into attention", whole, [=](const Match& m) {
            Attention op = m.as<Attention>(whole);
            const double scale = m[factor] ? op.scale * m.number(factor) : op.scale / m.number(divisor);
            if (!is_usable_scale(scale) || m[x].shape() != m[scaled].shape()) return decline;
            op.scale = static_cast<float>(scale);
            Values inputs = m.root_node().inputs;
            inputs[input] = m[x];
            for (const Pattern& view : {inner_view, outer_view, stretched}) {
              if (m[view]) inputs[input] = emit_on(m.node(view), inputs[input]);
            }
            return emit(op, inputs);
          }};
}

Rules attention_rules() { return {attention(), scale_into_attention(0), scale_into_attention(1)}; }

const Registered<Topic> topics{{"attention", Phase::idioms, attention_rules}};

}  // namespace
}  // namespace sprat::passes
