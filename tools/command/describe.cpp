// Lists the values of a small tensor, and sums up those of a large one.
#include "describe.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "text.hpp"

namespace sprat::command {
namespace {

constexpr size_t most_listed = 8;
constexpr size_t most_items = 3;

// Converts a block at a time, since an output may fill much of the memory.
template <class Visitor>
void for_each_value(const View& tensor, const Visitor& visit) {
  constexpr size_t block = 1 << 16;
  for (size_t start = 0; start < tensor.count(); start += block) {
    const auto* data = static_cast<const std::byte*>(tensor.data()) + (start * size_of(tensor.element()));
    const auto count = static_cast<int64_t>(std::min(block, tensor.count() - start));
    const Tensor wide = Tensor::copy(View(data, tensor.element(), {count}), Element::f64);
    for (const double value : wide.values<double>()) visit(value);
  }
}

// Integers are shown exactly, which a double could not do.
std::vector<std::string> list_numbers(const View& tensor) {
  std::vector<std::string> parts;
  const auto add = [&]<class T>(T /*type*/) {
    const Tensor wide = Tensor::copy(tensor, element_of<T>);
    for (const T value : wide.values<T>()) parts.push_back(text("{}", value));
  };
  if (is_float(tensor.element())) {
    for_each_value(tensor, [&](double value) { parts.push_back(text("{:.6g}", value)); });
  } else if (tensor.element() == Element::u64) {
    add(uint64_t{});
  } else {
    add(int64_t{});
  }
  return parts;
}

std::string describe_range(const View& tensor) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  double sum = 0;
  size_t numbers = 0;
  for_each_value(tensor, [&](double value) {
    if (std::isnan(value)) return;
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
    ++numbers;
  });
  if (numbers == 0) return "all NaN";
  const std::string range =
      text("min {:.6g}, mean {:.6g}, max {:.6g}", least, sum / static_cast<double>(numbers), most);
  return numbers == tensor.count() ? range : text("{}, {} NaN", range, tensor.count() - numbers);
}

// Of the first few elements.
std::vector<std::string> list_first(const View& tensor) {
  constexpr size_t longest = 60;
  const View first(tensor.data(), tensor.element(), {static_cast<int64_t>(std::min(tensor.count(), most_listed))});
  if (tensor.element() != Element::string) return list_numbers(first);
  std::vector<std::string> parts;
  for (const std::string_view string : first.strings()) {
    parts.push_back(text("\"{:.{}}{}\"", string, longest, string.size() > longest ? "..." : ""));
  }
  return parts;
}

std::string first_of(size_t count, const std::vector<std::string>& parts) {
  return join(parts) + (parts.size() < count ? ", ..." : "");
}

std::string describe_map(const View& keys, const View& values) {
  std::vector<std::string> entries = list_first(keys);
  const std::vector<std::string> listed = list_first(values);
  for (size_t i = 0; i < entries.size(); ++i) entries[i] += ": " + listed[i];
  return "{" + first_of(keys.count(), entries) + "}";
}

std::string describe_items(const std::vector<View>& items) {
  std::vector<std::string> parts;
  for (const View& item : Span(items.data(), std::min(items.size(), most_items))) {
    const std::string values = describe_values(item);
    parts.push_back(item.element() == Element::map ? values : text("{} ({})", to_string(item), values));
  }
  return first_of(items.size(), parts);
}

}  // namespace

std::string describe_values(const View& value) {
  if (value.element() == Element::map) return describe_map(value.items()[0], value.items()[1]);
  if (is_container(value.element())) return describe_items(value.items());
  if (value.element() != Element::string && value.count() > most_listed) return describe_range(value);
  return first_of(value.count(), list_first(value));
}

}  // namespace sprat::command
