// `run --top`: a classifier's best scores, with their labels.
#pragma once

#include <filesystem>
#include <optional>
#include <sprat/sprat.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace sprat::command {

struct Labels {
  std::filesystem::path file;
  std::vector<std::string> names;
};

// There are not as many labels as classes.
struct LabelsError : std::runtime_error {
  using runtime_error::runtime_error;
};

// UTF-8, one label a line. An empty path gives no labels.
Labels read_labels(const std::filesystem::path& file);

struct Score {
  size_t index;
  double value;
  std::optional<std::string> label;
};

// The best scores of each row of a batch, best first.
using Rankings = std::vector<std::vector<Score>>;

// Classes lie along the last axis that is longer than 1, not counting a batch axis.
Rankings rank(const View& scores, size_t count, const Labels& labels, bool softmax);

// A table for each row.
void print_top(const Rankings& rankings, bool as_percent, std::string_view indent);

}  // namespace sprat::command
