// `run --top`: a classifier's best scores, with their labels.
#include "top.hpp"

#include <algorithm>
#include <cmath>
#include <codecvt>
#include <limits>
#include <numeric>
#include <sstream>

#include "files.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

constexpr size_t most_label_bytes = size_t{64} << 20;

bool is_utf8_text(const std::string& line) {
  std::mbstate_t state{};
  const size_t valid = std::codecvt_utf8<char32_t>().length(state, line.data(), line.data() + line.size(), line.size());
  return valid == line.size() && line.find('\0') == std::string::npos;
}

size_t count_classes(const View& scores) {
  std::vector<int64_t> shape = scores.shape();
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  return shape.empty() ? 1 : shape.back();
}

void apply_softmax(std::vector<double>& scores) {
  const double highest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - highest);
  for (double& score : scores) score /= sum;
}

// Best first. Ties go by position, and NaN comes last.
std::vector<size_t> best_classes(const std::vector<double>& scores, size_t count) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto place = [&](size_t i) {
    return std::pair(std::isnan(scores[i]) ? std::numeric_limits<double>::infinity() : -scores[i], i);
  };
  count = std::min(count, order.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(count), {}, place);
  order.resize(count);
  return order;
}

}  // namespace

Labels read_labels(const std::filesystem::path& file) {
  if (file.empty()) return {};
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  constexpr std::string_view blanks = " \t\r\n";
  std::string contents = read_file(file, most_label_bytes);
  if (contents.starts_with(byte_order_mark)) contents.erase(0, byte_order_mark.size());
  std::istringstream lines(contents.erase(contents.find_last_not_of(blanks) + 1));
  Labels labels{file};
  const char line_end = contents.find('\n') == std::string::npos ? '\r' : '\n';
  for (std::string line; std::getline(lines, line, line_end);) {
    if (!is_utf8_text(line)) {
      fail("{}: line {} is not UTF-8 text; save the labels as UTF-8", file.string(), labels.names.size() + 1);
    }
    line.erase(line.find_last_not_of(blanks) + 1);
    labels.names.push_back(line.erase(0, line.find_first_not_of(blanks)));
  }
  return labels;
}

Rankings rank(const View& scores, size_t count, const Labels& labels, bool softmax) {
  const size_t classes = count_classes(scores);
  if (!labels.file.empty() && labels.names.size() != classes) {
    fail<LabelsError>("{}: {} labels, but the output {} has {} classes; expected one label a line",
                      labels.file.string(), labels.names.size(), to_string(scores), classes);
  }
  const Tensor wide = Tensor::copy(scores, Element::f64);
  const Span<double> values = wide.values<double>();
  Rankings rankings;
  for (size_t start = 0; start < values.size(); start += classes) {
    std::vector<double> row(values.begin() + start, values.begin() + start + classes);
    if (softmax) apply_softmax(row);
    std::vector<Score>& best = rankings.emplace_back();
    for (const size_t i : best_classes(row, count)) {
      best.push_back({i, row[i], labels.names.empty() ? std::nullopt : std::optional(labels.names[i])});
    }
  }
  return rankings;
}

void print_top(const Rankings& rankings, bool as_percent, std::string_view indent) {
  for (const std::vector<Score>& best : rankings) {
    Table table("rrl");
    for (const auto& [index, value, label] : best) {
      const std::string score = as_percent ? text("{:.2f}%", 100 * value) : text("{:.6g}", value);
      table.add({score, std::to_string(index), label.value_or("")});
    }
    if (&best != rankings.data()) print();
    table.print(indent);
  }
}

}  // namespace sprat::command
