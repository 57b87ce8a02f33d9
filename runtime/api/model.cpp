// The C API's models: loading, running and profiling.
#include "runtime/api/model.hpp"

#include <cstring>
#include <limits>

#include "runtime/api/boundary.hpp"
#include "runtime/api/explanation.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/service.hpp"
#include "runtime/api/summary.hpp"
#include "runtime/api/tensor.hpp"

using namespace sprat;
using namespace sprat::api;

struct sprat_model {
  sprat_model(Source source, const Options& options)
      : model(std::move(source), options),
        ports(model.summary(), "the model"),
        instruction_set(model.instruction_set()),
        device(model.device()) {}

  Model model;
  Ports ports;
  std::string instruction_set;
  std::string device;
};

namespace {

struct OwnedProfile : sprat_profile {
  Storage storage;
};

Few<Tensor> run(const sprat_model& model, std::span<const sprat_input> inputs, const RunOptions& options) {
  Few<Tensor> outputs(model.ports.summary().output_count);
  model.model.run(model.ports.borrow(inputs), outputs, options);
  return outputs;
}

// Each output's memory, as a vector of bytes.
Few<Tensor> destinations_of(const sprat_model& model, std::span<const sprat_output> outputs) {
  Few<Tensor> destinations;
  for (const sprat_output& output : outputs) {
    try {
      require(output.capacity <= std::numeric_limits<int64_t>::max(), "no memory holds {} bytes", output.capacity);
      destinations.push_back(
          borrow({output.data, SPRAT_UINT8, 1, {static_cast<int64_t>(output.capacity)}, output.device}));
    } catch (const Error& error) {
      throw error.within(text("output '{}'", model.ports.summary().outputs[destinations.size()]->name));
    }
  }
  return destinations;
}

sprat_step expose(const StepTime& step, Storage& storage) {
  return {.operation = step.operation.c_str(),
          .kernel = step.kernel.c_str(),
          .output = step.output.c_str(),
          .origins = storage.strings(step.origins),
          .origin_count = step.origins.size(),
          .start_seconds = step.start_seconds,
          .seconds = step.seconds,
          .flops = step.flops,
          .device = device_of(step.place),
          .precision = step.precision.c_str()};
}

}  // namespace

namespace sprat::api {

Ports::Ports(const Summary& summary, std::string_view owner) : owner_(owner), summary_(expose(summary, storage_)) {
  for (size_t i = 0; i < summary_.input_count; ++i) input_positions_.emplace(summary_.inputs[i]->name, i);
}

// Which input the caller's input at `index` feeds.
size_t Ports::position_of(const char* name, size_t index) const {
  if (!name) {
    require(index < summary_.input_count, "too many inputs: {} has {}", owner_, summary_.input_count);
    return index;
  }
  // Most callers keep the model's order, which saves hashing.
  if (index < summary_.input_count && std::strcmp(name, summary_.inputs[index]->name) == 0) return index;
  if (const auto found = input_positions_.find(name); found != input_positions_.end()) return found->second;
  std::string names;
  for (const sprat_port* input : std::span(summary_.inputs, summary_.input_count)) names += text(" '{}'", input->name);
  fail(ErrorCode::invalid, "no input '{}'; {} has{}", name, owner_, names.empty() ? " none" : names);
}

Few<Tensor> Ports::borrow(std::span<const sprat_input> inputs) const {
  Few<Tensor> fed(summary_.input_count);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const size_t position = position_of(inputs[index].name, index);
    const char* name = summary_.inputs[position]->name;
    require(!fed[position], "input '{}' is given twice", name);
    try {
      fed[position] = api::borrow(inputs[index].view);
    } catch (const Error& error) {
      throw error.within(text("input '{}'", name));
    }
  }
  return fed;
}

void Ports::check_output_count(size_t count) const {
  require(count == summary_.output_count, "output_count is {}, but {} has {}", count, owner_, summary_.output_count);
}

sprat_model* hand_out(ImportedModel imported, const Options& options) {
  return new sprat_model({{std::move(imported)}}, options);
}

const Model& model_of(const sprat_model& model) { return model.model; }
const Ports& ports_of(const sprat_model& model) { return model.ports; }

void hand_out(Few<Tensor>& tensors, std::span<sprat_tensor*> handles) {
  Few<std::unique_ptr<sprat_tensor>> owned;
  for (Tensor& tensor : tensors) {
    require(tensor.rank() <= max_rank, "an output has {} axes; at most {} are supported", tensor.rank(), max_rank);
    owned.push_back(std::make_unique<sprat_tensor>(NamedTensor{.tensor = std::move(tensor)}));
  }
  for (size_t i = 0; i < handles.size(); ++i) handles[i] = owned[i].release();
}

const sprat_profile* hand_out(std::vector<StepTime> times) {
  Storage storage;
  const std::vector<StepTime>& kept = *storage.keep(std::move(times));
  const auto* steps = storage.array(kept, [&](const StepTime& step) { return storage.keep(::expose(step, storage)); });
  return new OwnedProfile{{steps, kept.size()}, std::move(storage)};
}

}  // namespace sprat::api

sprat_error* sprat_model_load(const char* path, const sprat_options* options, sprat_model** model) {
  return guarded([&] {
    sprat_model*& result = cleared(model, "model");
    const Options settings = read_options(options);
    Source source = read_source(non_null(path, "path"), read_reading(options));
    try {
      result = new sprat_model(std::move(source), settings);
    } catch (const Error& error) {
      throw error.within(path);
    }
  });
}

sprat_error* sprat_model_load_bytes(const void* bytes, size_t size, const sprat_options* options, sprat_model** model) {
  return guarded([&] {
    sprat_model*& result = cleared(model, "model");
    const Options settings = read_options(options);
    const std::span file = array(static_cast<const std::byte*>(bytes), size, "bytes");
    result = new sprat_model(read_source(file, read_reading(options)), settings);
  });
}

void sprat_model_destroy(sprat_model* model) { delete model; }

const sprat_summary* sprat_model_summary(const sprat_model* model) { return model ? &model->ports.summary() : nullptr; }

int32_t sprat_model_threads(const sprat_model* model) { return model ? model->model.threads() : 0; }

const char* sprat_model_instruction_set(const sprat_model* model) {
  return model ? model->instruction_set.c_str() : "";
}

const char* sprat_model_device(const sprat_model* model) { return model ? model->device.c_str() : ""; }

sprat_error* sprat_model_memory_use(const sprat_model* model, sprat_memory_use* use) {
  return guarded([&] {
    const size_t shared = shared_size(use, "use");
    const MemoryUse now = non_null(model, "model")->model.memory_use();
    const sprat_memory_use filled{use->size, now.weight_bytes, now.arena_bytes, now.live_bytes, now.held_bytes};
    std::memcpy(use, &filled, shared);
  });
}

sprat_error* sprat_model_run(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                             sprat_tensor** outputs, size_t output_count) {
  return sprat_model_run_with(model, nullptr, inputs, input_count, outputs, output_count);
}

sprat_error* sprat_model_run_with(const sprat_model* model, const sprat_run_options* options, const sprat_input* inputs,
                                  size_t input_count, sprat_tensor** outputs, size_t output_count) {
  return guarded([&] {
    const std::span handles = array(outputs, output_count, "outputs");
    std::ranges::fill(handles, nullptr);
    non_null(model, "model")->ports.check_output_count(output_count);
    Few<Tensor> results = run(*model, array(inputs, input_count, "inputs"), {.stop = read_stop(options)});
    hand_out(results, handles);
  });
}

sprat_error* sprat_model_run_into(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                  sprat_output* outputs, size_t output_count, void* stream) {
  return sprat_model_run_into_with(model, nullptr, inputs, input_count, outputs, output_count, stream);
}

sprat_error* sprat_model_run_into_with(const sprat_model* model, const sprat_run_options* options,
                                       const sprat_input* inputs, size_t input_count, sprat_output* outputs,
                                       size_t output_count, void* stream) {
  return guarded([&] {
    const std::span places = array(outputs, output_count, "outputs");
    for (sprat_output& place : places) place.result = {};
    non_null(model, "model")->ports.check_output_count(output_count);
    const Few<Tensor> destinations = destinations_of(*model, places);
    const Few<Tensor> results = run(*model, array(inputs, input_count, "inputs"),
                                    {.destinations = destinations, .stream = stream, .stop = read_stop(options)});
    for (size_t i = 0; i < places.size(); ++i) places[i].result = view_of(results[i]);
  });
}

sprat_error* sprat_model_profile(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                 const sprat_profile** profile) {
  return guarded([&] {
    const sprat_profile*& result = cleared(profile, "profile");
    std::vector<StepTime> times;
    run(*non_null(model, "model"), array(inputs, input_count, "inputs"), {.profile = &times});
    result = hand_out(std::move(times));
  });
}

sprat_error* sprat_model_explain(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                 const sprat_explanation** explanation) {
  return guarded([&] {
    const sprat_explanation*& result = cleared(explanation, "explanation");
    std::vector<StepTime> times;
    Explanation stages;
    run(*non_null(model, "model"), array(inputs, input_count, "inputs"), {.profile = &times, .explanation = &stages});
    result = api::hand_out(std::move(stages), model->model.journal());
  });
}

void sprat_profile_destroy(const sprat_profile* profile) { delete static_cast<const OwnedProfile*>(profile); }
