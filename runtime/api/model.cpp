// Loading and running models.
#include "runtime/api/model.hpp"

#include <cstring>
#include <limits>

#include "runtime/api/boundary.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/service.hpp"
#include "runtime/api/tensor.hpp"

using namespace sprat;
using namespace sprat::api;

namespace {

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

}  // namespace

sprat_model::sprat_model(Source source, const Options& options)
    : model(std::move(source), options),
      ports(model.summary(), "the model"),
      instruction_set(model.instruction_set()),
      device(model.device()) {}

Few<Tensor> sprat_model::run(const sprat_input* inputs, size_t count, const RunOptions& options) const {
  Few<Tensor> outputs(ports.summary().output_count);
  model.run(ports.borrow(array(inputs, count, "inputs")), outputs, options);
  return outputs;
}

sprat_error* sprat_model_load(const char* path, const sprat_options* options, sprat_model** model) {
  return guarded([&] {
    sprat_model*& result = cleared(model, "model");
    const Options settings = read_options(options);
    Source source = read_source(non_null(path, "path"), read_reading(options));
    result = within(path, [&] { return new sprat_model(std::move(source), settings); });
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
    Few<Tensor> results = model->run(inputs, input_count, {.stop = read_stop(options)});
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
    const Few<Tensor> results =
        model->run(inputs, input_count, {.destinations = destinations, .stream = stream, .stop = read_stop(options)});
    for (size_t i = 0; i < places.size(); ++i) places[i].result = view_of(results[i]);
  });
}
