// What the command line asks for, and the verbs that do it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <sprat/sprat.hpp>
#include <string>
#include <vector>

#include "image/to_tensor.hpp"

namespace sprat::command {

// The sizes that each free dimension takes on successive calls.
using DimSizes = std::map<std::string, std::vector<int64_t>>;

struct Request {
  void (*verb)(const Request&) = nullptr;
  std::filesystem::path model;
  Options options;
  bool verbose = false;

  std::vector<std::string> inputs;  // [NAME=]FILE
  ImageOptions image;
  DimSizes dims;

  // run
  std::filesystem::path output_folder;
  std::string format = "npy";
  int top = 0;
  std::filesystem::path labels;
  bool softmax = false;
  bool time = false;

  // bench and profile
  bool json = false;
  double seconds = 2;
  int callers = 1;
  int runs = 15;
  std::filesystem::path trace;
};

// None if the command line asked only for help or the version, which is then printed. Throws UsageError.
std::optional<Request> parse_arguments(int argc, char** argv);

void run(const Request& request);
void bench(const Request& request);
void inspect(const Request& request);
void profile(const Request& request);

}  // namespace sprat::command
