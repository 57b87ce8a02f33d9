// What the command line asks for, and the verbs that do it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <sprat/quantize.hpp>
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
  std::optional<std::chrono::duration<double>> timeout;
  bool verbose = false;
  bool json = false;

  // For a run that starts now.
  RunOptions run_options() const { return {timeout ? std::optional(after(*timeout)) : std::nullopt}; }

  std::vector<std::string> inputs;  // [NAME=]FILE, or for run and quantize a folder
  std::vector<std::string> texts;   // [NAME=]STRING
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
  double seconds = 2;
  int callers = 1;
  int runs = 15;
  std::filesystem::path trace;

  // verify
  std::vector<std::string> expected;  // [NAME=]FILE
  bool reference = false;
  std::optional<double> tolerance;

  // quantize
  QuantizeOptions quantizing;
  size_t most_samples = SIZE_MAX;

  // compile, explain, optimize and quantize
  std::filesystem::path output_file;

  // completion
  std::string script;
};

// None if the command line asked only for help or the version, which is then printed. Throws UsageError.
std::optional<Request> parse_arguments(int argc, char** argv);

void run(const Request& request);
void bench(const Request& request);
void inspect(const Request& request);
void profile(const Request& request);
void verify(const Request& request);
void explain(const Request& request);
void optimize(const Request& request);
void compile(const Request& request);
void quantize(const Request& request);
void list_operators(const Request& request);

}  // namespace sprat::command
