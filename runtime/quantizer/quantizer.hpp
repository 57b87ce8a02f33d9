// Quantizes an ONNX file. It edits the file's own nodes, so that any runtime can run the result.
#pragma once

#include <filesystem>
#include <functional>

#include "serialization/model.hpp"

namespace sprat::quantizer {

enum class Mode : uint8_t { static_int8, dynamic_int8, int4 };
enum class RangeMethod : uint8_t { percentile, minmax, mse };

// As sprat_quantize_options describes them.
struct Settings {
  Mode mode = Mode::static_int8;
  RangeMethod range_method = RangeMethod::percentile;
  double percentile = 99.999;
  int weight_bits = 8;
  bool lean = false;
  int block_size = 32;
  double max_error = 0;
  std::vector<std::string> keep;
  int threads = 0;
  CustomOperators custom;
  std::function<void(const std::string& stage, size_t done, size_t total)> progress = [](auto&&...) {};
};

struct Sample {
  std::string name;
  std::map<std::string, Tensor> inputs;  // They may be borrowed until the next sample is read.
};

struct Samples {
  size_t count = 0;
  std::function<Sample(size_t index)> read;
};

// Of the float output that lies furthest from the float model's.
struct Deviation {
  std::string output;
  double error = 0;  // The norm of the difference, as a share of the output's.
};

struct LayerReport {
  std::string name;
  std::string operation;
  bool is_quantized = true;
  std::optional<double> sensitivity;
};

struct Report {
  std::optional<Deviation> deviation;
  std::vector<LayerReport> layers;
};

Report quantize(const std::filesystem::path& file, const std::filesystem::path& output, const Settings& settings,
                const Samples& samples);

}  // namespace sprat::quantizer
