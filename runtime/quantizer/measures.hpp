// What runs on the samples show: the values of activations, and how far a quantized model lies from the float one.
#pragma once

#include "runtime/model.hpp"
#include "runtime/quantizer/placement.hpp"
#include "runtime/quantizer/ranges.hpp"

namespace sprat::quantizer {

// Of each channel of a layer's input.
struct Means {
  std::vector<double> sums;
  double count = 0;

  void add(const Tensor& tensor, int channel_axis);
  double operator[](int64_t channel) const { return count > 0 ? sums[channel] / count : 0; }
};

struct Calibration {
  // A factor for each channel of some inputs of matrix products, by which the weights are divided in turn. It shrinks
  // the few huge channels that would leave the rest of a transformer's activation only a few levels.
  ByName<std::vector<float>> dampings;
  // These are of the damped tensors.
  ByName<Histogram> histograms;
  std::vector<Means> means;  // By layer.
};

// Of all that `choice` rounds. Throws if any of that is not finite.
Calibration calibrate(const Network& network, std::span<const Layer> layers, const Choice& choice,
                      const Settings& settings, const Samples& samples);

class Judge {
 public:
  Judge(const Draft& original, const Settings& settings, const Samples& samples);

  // On up to `most` samples, evenly spread. None if the model has no float output. An empty stage shows no progress.
  std::optional<Deviation> measure(const Draft& quantized, const std::string& stage, size_t most = SIZE_MAX);

 private:
  struct Trial {
    Sample sample;
    std::vector<Tensor> wanted;
  };

  Trial trial(size_t index);

  const Settings& settings_;
  const Samples& samples_;
  Model original_;
  std::map<size_t, Trial> remembered_;
  size_t remembered_bytes_ = 0;
};

}  // namespace sprat::quantizer
