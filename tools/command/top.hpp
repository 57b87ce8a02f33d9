// `run --top`: a classifier's best scores, with their labels.
#pragma once

#include <filesystem>
#include <sprat/sprat.hpp>
#include <string>
#include <vector>

namespace sprat::command {

struct Labels {
  std::filesystem::path file;
  std::vector<std::string> names;
};

// UTF-8, one label a line. An empty path gives no labels.
Labels read_labels(const std::filesystem::path& file);

// Classes lie along the last axis that is longer than 1, not counting a batch axis. Each row of them gets a table.
void print_top(const View& scores, size_t count, const Labels& labels, bool softmax);

}  // namespace sprat::command
