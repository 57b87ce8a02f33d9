#include "runtime/quantizer/measures.hpp"

#include <numeric>

#include "ops/pointwise/cast.hpp"

namespace sprat::quantizer {
namespace {

// Trials beyond this are read and run again each time.
constexpr size_t most_remembered_bytes = size_t{256} << 20;

// Damping costs a Mul in each run, so is only for a tensor whose largest channel is this many times the median one.
constexpr float least_damped_excess = 4;

Model load(const Draft& draft, const Settings& settings, const std::vector<std::string>& taps = {}) {
  return {draft.import(taps), {.threads = settings.threads}};
}

std::vector<Tensor> run(const Model& model, const Sample& sample) {
  std::vector<Tensor> inputs;
  for (const Declaration& input : model.summary().inputs) {
    const auto found = sample.inputs.find(input.name);
    inputs.push_back(found == sample.inputs.end() ? Tensor() : found->second);
  }
  std::vector<Tensor> outputs(model.summary().outputs.size());
  within(sample.name, [&] { model.run(inputs, outputs); });
  return outputs;
}

// Runs a tapped model on every sample.
struct Observer {
  Model model;
  const Settings& settings;
  const Samples& samples;

  void observe(const std::string& stage, const std::function<void(const Sample&, ByName<Tensor>)>& see) const {
    for (size_t index = 0; index < samples.count; ++index) {
      settings.progress(stage, index, samples.count);
      const Sample sample = samples.read(index);
      ByName<Tensor> tensors;
      for (size_t i = 0; Tensor& output : run(model, sample)) tensors[model.summary().outputs[i++].name] = output;
      see(sample, std::move(tensors));
    }
  }
};

// The square root splits each channel's excess evenly between the activation and the weights.
ByName<std::vector<float>> find_dampings(const Observer& observer, const NameSet& names) {
  if (names.empty()) return {};
  ByName<std::vector<float>> peaks;
  observer.observe("Finding outliers", [&](const Sample& /*sample*/, const ByName<Tensor>& tensors) {
    for (const std::string& name : names) {
      const Tensor& tensor = tensors.at(name);
      std::vector<float>& channels = peaks[name];
      channels.resize(tensor.extents().back());
      for (const float *next = tensor.data<float>(), *end = next + tensor.count(); next != end;) {
        for (float& peak : channels) {
          if (const float x = std::abs(*next++); std::isfinite(x)) peak = std::max(peak, x);
        }
      }
    }
  });
  ByName<std::vector<float>> dampings;
  for (const auto& [name, channels] : peaks) {
    std::vector<float> live = channels;
    std::erase(live, 0.F);
    std::ranges::sort(live);
    if (live.empty() || live.back() <= least_damped_excess * live[live.size() / 2]) continue;
    const float median = live[live.size() / 2];
    for (const float peak : channels) dampings[name].push_back(std::sqrt(median) / std::sqrt(std::max(peak, median)));
  }
  return dampings;
}

Tensor damped(const Tensor& tensor, const std::vector<float>& factors) {
  Tensor result(Element::f32, tensor.extents());
  for (int64_t first = 0; first < tensor.count(); first += std::ssize(factors)) {
    std::transform(factors.begin(), factors.end(), tensor.data<float>() + first, result.data<float>() + first,
                   std::multiplies());
  }
  return result;
}

std::vector<float> floats_of(const Tensor& tensor) {
  std::vector<float> values(tensor.count());
  read_numbers(tensor, 0, std::span(values));
  return values;
}

// Sums of squares, of one output.
struct Distance {
  double difference = 0;
  double wanted = 0;

  // An output of another shape, as a detector's can be, counts as wholly wrong.
  void add(const Tensor& got, const Tensor& expected) {
    const std::vector<float> xs = floats_of(expected);
    const std::vector<float> ys = got.extents() == expected.extents() ? floats_of(got) : std::vector<float>(xs.size());
    for (size_t i = 0; i < xs.size(); ++i) {
      if (!std::isfinite(xs[i])) continue;
      const double miss = std::isfinite(ys[i]) ? static_cast<double>(ys[i]) - xs[i] : INFINITY;
      difference += miss * miss;
      wanted += static_cast<double>(xs[i]) * xs[i];
    }
  }

  double error() const { return difference == 0 ? 0 : std::sqrt(difference / wanted); }
};

}  // namespace

void Means::add(const Tensor& tensor, int channel_axis) {
  const Extents& extents = tensor.extents();
  const int axis = axis_in(channel_axis, tensor.rank());
  const int64_t run = count_of(Extents(extents.begin() + axis + 1, extents.end()));
  sums.resize(extents[axis]);
  const float* const end = tensor.data<float>() + tensor.count();
  for (const float* next = tensor.data<float>(); next != end; count += run) {
    for (double& sum : sums) {
      sum += std::reduce(next, next + run, 0.0);
      next += run;
    }
  }
}

Calibration calibrate(const Network& network, std::span<const Layer> layers, const Choice& choice,
                      const Settings& settings, const Samples& samples) {
  const Placement placement = place(network, layers, choice, settings.lean);
  std::vector<std::string> taps;  // In the order of a run, so that an error names the first that is not finite.
  NameSet seen;
  for (const proto::Node* node : network.nodes()) {
    for (const std::string& name : node->input()) {
      if (placement.groups.contains(name) && seen.insert(name).second) taps.push_back(name);
    }
  }
  const Observer observer{load(network.draft(), settings, taps), settings, samples};

  NameSet dampable(taps.begin(), taps.end());
  for (const std::string& name : placement.stored) dampable.erase(name);
  for (const Layer& layer : layers) {
    if (layer.is_conv()) dampable.erase(layer.input);
  }
  Calibration calibration{.dampings = find_dampings(observer, dampable), .means = std::vector<Means>(layers.size())};
  observer.observe("Calibrating", [&](const Sample& sample, ByName<Tensor> tensors) {
    for (const auto& [name, factors] : calibration.dampings) tensors[name] = damped(tensors[name], factors);
    for (const std::string& name : taps) {
      const Tensor& tensor = tensors.at(name);
      Histogram& histogram = calibration.histograms[name];
      histogram.add(std::span(tensor.data<float>(), tensor.count()));
      require(histogram.is_finite(), "{}: the tensor '{}' holds NaN or infinity, so has no range to quantize to",
              sample.name, name);
    }
    for (size_t i = 0; i < layers.size(); ++i) {
      if (!choice[i] || layers[i].is_table()) continue;
      calibration.means[i].add(tensors.at(layers[i].input), layers[i].is_conv() ? 1 : -1);
    }
  });
  return calibration;
}

Judge::Judge(const Draft& original, const Settings& settings, const Samples& samples)
    : settings_(settings), samples_(samples), original_(load(original, settings)) {}

Judge::Trial Judge::trial(size_t index) {
  if (const auto found = remembered_.find(index); found != remembered_.end()) return found->second;
  Trial trial{samples_.read(index)};
  trial.wanted = run(original_, trial.sample);
  if (settings_.max_error == 0 || remembered_bytes_ > most_remembered_bytes) return trial;
  for (auto& [name, input] : trial.sample.inputs) remembered_bytes_ += (input = input.owned()).byte_size();
  for (const Tensor& output : trial.wanted) remembered_bytes_ += output.byte_size();
  return remembered_[index] = trial;
}

std::optional<Deviation> Judge::measure(const Draft& quantized, const std::string& stage, size_t most) {
  const Model model = load(quantized, settings_);
  const size_t count = std::min(most, samples_.count);
  std::map<size_t, Distance> distances;  // By output.
  for (size_t done = 0; done < count; ++done) {
    if (!stage.empty()) settings_.progress(stage, done, count);
    const auto [sample, wanted] = trial(done * samples_.count / count);
    const std::vector<Tensor> got = run(model, sample);
    for (size_t i = 0; i < got.size(); ++i) {
      if (is_float(wanted[i].element())) distances[i].add(got[i], wanted[i]);
    }
  }
  std::optional<Deviation> worst;
  for (const auto& [output, distance] : distances) {
    if (!worst || distance.error() > worst->error) worst = {model.summary().outputs[output].name, distance.error()};
  }
  return worst;
}

}  // namespace sprat::quantizer
