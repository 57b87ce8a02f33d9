// The gradients of pools: their shape rule, reference and lowerings.
#include "ops/gradients/pool.hpp"

#include <numeric>

#include "ops/core/counted.hpp"
#include "ops/lowering.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/pool_reference.hpp"

namespace sprat {
namespace {

// Powers are taken of ratios to the largest magnitude, so that none overflows.
void spread_norm(const Tensor& x, const Strided& taps, double p, double gradient, CountedVector<double>& sums) {
  double largest = 0;
  for_each_tap(taps, [&](int64_t tap) { largest = wide::max(largest, std::abs(x.get<double>(tap))); });
  if (largest == 0) return;
  const auto power = [&](int64_t tap, double by) { return std::pow(std::abs(x.get<double>(tap)) / largest, by); };
  double total = 0;
  for_each_tap(taps, [&](int64_t tap) { total += power(tap, p); });
  const double share = gradient / std::pow(total, (p - 1) / p);
  for_each_tap(taps, [&](int64_t tap) {
    if (const auto value = x.get<double>(tap); value != 0) sums[tap] += share * std::copysign(power(tap, p - 1), value);
  });
}

}  // namespace

void require_output_gradient(const Fact& gradient, const Shape& output) {
  require(std::ranges::equal(gradient.shape, output, may_equal), "dY has the shape {}, but the pool's output has {}",
          gradient.shape, output);
}

double PoolGrad::padded_taps() const {
  return std::accumulate(window.kernel.begin(), window.kernel.end(), 1.0, std::multiplies<double>());
}

std::string_view PoolGrad::name() const {
  if (kind == Kind::max) return "MaxPoolGrad";
  return kind == Kind::norm ? "LpPoolGrad" : "AveragePoolGrad";
}

Fact PoolGrad::infer(Facts inputs) const {
  const Fact& dy = inputs[0];
  require_float(dy);
  const Fact x{dy.element, List(inputs[1], "the shape of X").dims().value_or(unknown_shape(window.rank() + 2))};
  require(!reads_x() || std::ranges::equal(inputs[2].shape, x.shape, may_equal), "X does not have the shape {}",
          x.shape);
  require_output_gradient(dy, require_windows(window, x));
  return x;
}

void PoolGrad::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& dy = inputs[0];
  CountedVector<double> sums(output.count());
  for_each_window(window.resolved(output.extents()), output, dy, [&](int64_t at, const Extents&, const Strided& taps) {
    const auto gradient = dy.get<double>(at);
    if (taps.count() == 0) return;
    if (kind == Kind::max) {
      sums[first_maximum(inputs[2], taps).offset] += gradient;
    } else if (kind == Kind::norm) {
      spread_norm(inputs[2], taps, static_cast<double>(p), gradient, sums);
    } else {
      const double count = kind == Kind::average ? static_cast<double>(taps.count()) : padded_taps();
      for_each_tap(taps, [&](int64_t tap) { sums[tap] += gradient / count; });
    }
  });
  for (int64_t i = 0; i < output.count(); ++i) output.set(i, sums[i]);
}

namespace {

Value pool_gradient(Arguments& call, PoolGrad op) {
  const Value x = call[0];
  const Value dy = call[1];
  require_same_element(std::array{x.fact(), dy.fact()});
  op.window = read_own_window(call, call.integers("kernel_shape"));
  Values inputs{dy, call.emitter().sizes(x.shape())};
  if (op.reads_x()) inputs.push_back(x);
  return emit(std::move(op), std::move(inputs));
}

Value lower_max_pool_grad(Arguments& call) { return pool_gradient(call, {.kind = PoolGrad::Kind::max}); }

Value lower_average_pool_grad(Arguments& call) {
  using enum PoolGrad::Kind;
  return pool_gradient(call, {.kind = call.flag("count_include_pad") ? average_with_pads : average});
}

Value lower_lp_pool_grad(Arguments& call) {
  const int64_t p = call.integer("p", 2);
  require(p >= 1, "p is {}, but must be at least 1", p);
  return pool_gradient(call, {.kind = PoolGrad::Kind::norm, .p = p});
}

const Registered<Lowering> lowerings{
    {"ai.sprat.AveragePoolGrad", 2, 2, Work::arithmetic, lower_average_pool_grad},
    {"ai.sprat.LpPoolGrad", 2, 2, Work::arithmetic, lower_lp_pool_grad},
    {"ai.sprat.MaxPoolGrad", 2, 2, Work::arithmetic, lower_max_pool_grad},
};

}  // namespace
}  // namespace sprat
