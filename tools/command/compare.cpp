// Compares tensors of any type, and the items of containers.
#include "compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "text.hpp"

namespace sprat::command {
namespace {

// Well above what rounding adds up to in a deep network.
double usual_tolerance(Element element) {
  if (element == Element::f32 || element == Element::f64) return 1e-3;
  return element == Element::f16 ? 2e-2 : 1e-1;
}

Comparison count_unequal(size_t count, const auto& is_equal) {
  size_t unequal = 0;
  for (size_t i = 0; i < count; ++i) unequal += is_equal(i) ? 0 : 1;
  return unequal == 0 ? Comparison{true, "equal"} : Comparison{false, text("{} of {} elements differ", unequal, count)};
}

Comparison compare_floats(const View& got, const View& wanted, double tolerance) {
  const Tensor wide_got = Tensor::copy(got, Element::f64);
  const Tensor wide_wanted = Tensor::copy(wanted, Element::f64);
  const Span<double> a = wide_got.values<double>();
  const Span<double> b = wide_wanted.values<double>();
  double magnitude = 0;
  double error = 0;
  size_t worst = 0;
  for (size_t i = 0; i < b.size(); ++i) {
    if (std::isfinite(b[i])) magnitude = std::max(magnitude, std::abs(b[i]));
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    if (!std::isfinite(a[i]) || !std::isfinite(b[i])) return {false, text("element {} is {}, not {}", i, a[i], b[i])};
    if (std::abs(a[i] - b[i]) <= error) continue;
    error = std::abs(a[i] - b[i]);
    worst = i;
  }
  if (error == 0) return {true, "equal"};
  const std::string size = text("error {:.2g}", error / magnitude);
  if (error <= tolerance * magnitude) return {true, size};
  return {false, text("{}; element {} is {:.9g}, not {:.9g}", size, worst, a[worst], b[worst])};
}

}  // namespace

Comparison compare(const View& got, const View& wanted, std::optional<double> tolerance, Element precision) {
  const Element element = wanted.element();
  if (got.element() != element || got.shape() != wanted.shape()) {
    return {false, text("it is {}, not {}", to_string(got), to_string(wanted))};
  }
  if (is_float(element)) {
    return compare_floats(got, wanted,
                          tolerance.value_or(std::max(usual_tolerance(element), usual_tolerance(precision))));
  }
  if (element == Element::string) {
    return count_unequal(got.count(), [a = got.strings(), b = wanted.strings()](size_t i) { return a[i] == b[i]; });
  }
  if (is_container(element)) {
    return count_unequal(got.count(), [&, a = got.items(), b = wanted.items()](size_t i) {
      return compare(a[i], b[i], tolerance, precision).agrees;
    });
  }
  const size_t size = size_of(element);
  const auto at = [&](const View& view, size_t i) { return static_cast<const std::byte*>(view.data()) + (i * size); };
  return count_unequal(got.count(), [&](size_t i) { return std::memcmp(at(got, i), at(wanted, i), size) == 0; });
}

}  // namespace sprat::command
