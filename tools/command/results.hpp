// What `run` does with outputs: saves them, and prints a summary, the top scores or JSON.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "request.hpp"
#include "top.hpp"

namespace sprat::command {

class Results {
 public:
  // Reads the labels. It must outlive neither argument.
  Results(const Model& model, const Request& request);

  // Where the outputs go: OUTPUT_FOLDER/<prefix><index>_<name>.<format>. None if the request has no such folder.
  std::vector<std::filesystem::path> files(const std::string& prefix = {}) const;

  // If it throws, it has printed nothing. Each line begins with the sample's name, if there is one, padded to `width`.
  void deliver(const Outputs& outputs, const std::vector<std::filesystem::path>& files, const std::string& sample = {},
               size_t width = 0) const;

 private:
  void save(const Outputs& outputs, const std::vector<std::filesystem::path>& files) const;
  void print_summary(const Outputs& outputs, std::string_view indent) const;

  const std::vector<Port>& ports_;
  const Request& request_;
  Labels labels_;
};

}  // namespace sprat::command
