// FakeQuant, as arithmetic that fuses into the steps around it.
#include "ops/lowering.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Value lower_fake_quant(Arguments& call) {
  const Value x = call[0];
  const Value scale = call[1];
  const Value zero_point = call[2] ? call[2] : scalar_like(scale, 0);
  require_float(x.fact());
  require_broadcasts_to(scale.fact(), x.shape(), "the scale");
  require_broadcasts_to(zero_point.fact(), x.shape(), "the zero point");
  const int64_t low = call.integer("qmin", std::numeric_limits<int32_t>::min());
  const int64_t high = call.integer("qmax", std::numeric_limits<int32_t>::max());
  require(low <= high, "'qmin' is {}, but must not exceed 'qmax', which is {}", low, high);
  const Value level = compute(Function::div_round, {x, scale}) + zero_point;
  const Pointwise into_range{Function::clamp, static_cast<double>(low), static_cast<double>(high)};
  return (emit(into_range, {level}) - zero_point) * scale;
}

const Registered<Lowering> lowerings{{"ai.sprat.FakeQuant", 2, 3, Work::arithmetic, lower_fake_quant}};

}  // namespace
}  // namespace sprat
