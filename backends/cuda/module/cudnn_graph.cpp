// Builds, plans and runs cuDNN's graphs through its frontend.
#include "backends/cuda/module/cudnn_graph.hpp"

#include <cudnn_frontend.h>

#include "backends/cuda/module/cudnn_arrays.hpp"
#include "backends/cuda/module/failure.hpp"

namespace sprat::cuda::module {

namespace fe = cudnn_frontend;

// Only a subclass may read an engine's numerical notes, or its workspace before it is built.
struct Frontend : fe::graph::Graph {
  using Graph::plans;
};

namespace {

using Tensor = std::shared_ptr<fe::graph::Tensor_attributes>;

// The frontend numbers the tensors that it adds from 1.
enum Uid : int64_t { x_uid = 1000, w_uid, v_uid, addend_uid, bias_uid, y_uid };

// The frontend tells cuDNN's status only as text.
void check(const fe::error_t& error) {
  if (error.code == fe::error_code_t::OK) return;
  const bool no_memory = error.err_msg.find("ALLOCATION_FAILED") != std::string::npos;
  fail(no_memory ? Status::no_memory : Status::refused, "cuDNN: {}", error.err_msg);
}

fe::DataType_t type_of(Element element) {
  if (element == Element::f16) return fe::DataType_t::HALF;
  if (element == Element::bf16) return fe::DataType_t::BFLOAT16;
  refuse_unless(element == Element::f32, "cuDNN takes no {}", element);
  return fe::DataType_t::FLOAT;
}

void describe(fe::graph::Tensor_attributes& tensor, Uid uid, const Array& array) {
  tensor.set_uid(uid)
      .set_data_type(type_of(array.element))
      .set_dim({array.sizes, array.sizes + 4})
      .set_stride({array.strides, array.strides + 4})
      .set_alignment(array.alignment);
}

Tensor input(Frontend& graph, Uid uid, const Array& array) {
  fe::graph::Tensor_attributes tensor;
  describe(tensor, uid, array);
  return graph.tensor(tensor);
}

fe::graph::Pointwise_attributes pointwise(fe::PointwiseMode_t mode) {
  return fe::graph::Pointwise_attributes().set_mode(mode);
}

// The frontend asks for every ReLU to keep NaN, though only cuDNN's slowest engine notes that it does.
fe::graph::Pointwise_attributes activation_of(const Operation& operation) {
  using enum fe::PointwiseMode_t;
  switch (operation.activation) {
    case Activation::clamp:
      return pointwise(RELU_FWD).set_relu_lower_clip(operation.low).set_relu_upper_clip(operation.high);
    case Activation::silu:
      return pointwise(SWISH_FWD);
    case Activation::gelu:
      return pointwise(GELU_FWD);
    default:
      return pointwise(RELU_FWD);
  }
}

template <class Attributes>
Attributes window_of(const Operation& operation) {
  const auto pair = [](const int64_t (&values)[2]) { return std::vector{values[0], values[1]}; };
  return Attributes()
      .set_pre_padding(pair(operation.pads_before))
      .set_post_padding(pair(operation.pads_after))
      .set_stride(pair(operation.strides))
      .set_dilation(pair(operation.dilations));
}

// Only in this order does the graph have precompiled engines. Groups follow from the channels of the input and filters.
Tensor convolution(Frontend& graph, const Operation& operation) {
  const Tensor x = input(graph, x_uid, operation.x);
  const Tensor w = input(graph, w_uid, operation.w);
  if (operation.kind == Operation::Kind::input_gradient) {
    return graph.conv_dgrad(x, w, window_of<fe::graph::Conv_dgrad_attributes>(operation));
  }
  if (operation.kind == Operation::Kind::weight_gradient) {
    return graph.conv_wgrad(w, x, window_of<fe::graph::Conv_wgrad_attributes>(operation));
  }
  Tensor y = graph.conv_fprop(x, w, window_of<fe::graph::Conv_fprop_attributes>(operation));
  const auto add = pointwise(fe::PointwiseMode_t::ADD);
  if (exists(operation.addend)) y = graph.pointwise(y, input(graph, addend_uid, operation.addend), add);
  if (exists(operation.bias)) y = graph.pointwise(y, input(graph, bias_uid, operation.bias), add);
  if (operation.activation != Activation::none) y = graph.pointwise(y, activation_of(operation));
  return y;
}

Tensor attention(Frontend& graph, const Operation& operation) {
  auto attributes = fe::graph::SDPA_attributes().set_generate_stats(false).set_attn_scale(operation.scale);
  if (exists(operation.addend)) attributes.set_bias(input(graph, addend_uid, operation.addend));
  return graph.sdpa(input(graph, x_uid, operation.x), input(graph, w_uid, operation.w),
                    input(graph, v_uid, operation.v), attributes)[0];
}

template <class Note>
bool has_any(const std::vector<Note>& notes, std::initializer_list<Note> wanted) {
  return std::ranges::find_first_of(notes, wanted) != notes.end();
}

}  // namespace

CudnnGraph::CudnnGraph(const Operation& operation, const CudnnTarget& target)
    : frontend_(std::make_unique<Frontend>()), handle_(target.handle) {
  if (!target.handle) {
    const auto device = std::make_shared<fe::DeviceProperties>();
    check(device->deserialize({target.description.begin(), target.description.end()}));
    frontend_->set_device_properties(device);
  }
  frontend_->set_sm_version(target.sm)
      .set_io_data_type(type_of(operation.x.element))
      .set_intermediate_data_type(fe::DataType_t::FLOAT)
      .set_compute_data_type(fe::DataType_t::FLOAT);

  const Operation spelled = spelled_for_cudnn(operation);
  const Tensor y = (operation.kind == Operation::Kind::attention ? attention : convolution)(*frontend_, spelled);
  describe(y->set_output(true), y_uid, spelled.y);
  check(frontend_->validate());
}

CudnnGraph::~CudnnGraph() = default;

std::string CudnnGraph::json() const {
  nlohmann::json graph;
  frontend_->serialize(graph);
  graph.erase("gid");  // It counts the graphs of this process.
  return graph.dump();
}

std::vector<Engine> CudnnGraph::find_engines(bool with_fallbacks) {
  using enum fe::NumericalNote_t;
  check(frontend_->build_operation_graph(handle_));
  std::vector modes{fe::HeurMode_t::A};
  if (with_fallbacks) modes.push_back(fe::HeurMode_t::FALLBACK);
  check(frontend_->create_execution_plans(modes));
  // Despite its name, this returns all that are not barred, and none is.
  fe::EngineConfigList configs = frontend_->plans.get_barred_engine_configs();

  std::vector<Engine> engines;
  for (int64_t index = 0; index < std::ssize(configs); ++index) {
    int64_t workspace_bytes = 0;
    if (fe::detail::get_workspace_size(configs[index], workspace_bytes).is_bad()) continue;
    const auto& notes = frontend_->plans.numeric_notes[index];
    engines.push_back({
        .index = index,
        .name = fe::detail::get_engine_tag(configs[index]),
        .workspace_bytes = static_cast<uint64_t>(workspace_bytes),
        .compiles = has_any(frontend_->plans.behavior_notes[index], {fe::BehaviorNote_t::RUNTIME_COMPILATION}),
        .tensor_cores = has_any(notes, {TENSOR_CORE}),
        .winograd = has_any(notes, {WINOGRAD}),
        .inexact = has_any(notes, {DOWN_CONVERT_INPUTS, REDUCED_PRECISION_REDUCTION, FFT, WINOGRAD_TILE_6x6,
                                   WINOGRAD_TILE_13x13, NONDETERMINISTIC}),
    });
  }
  return engines;
}

uint64_t CudnnGraph::build(const Engine& engine) {
  check(frontend_->build_plan_at_index(engine.index));
  int64_t workspace_bytes = 0;
  check(frontend_->get_workspace_size(workspace_bytes));
  return workspace_bytes;
}

void CudnnGraph::execute(cudnnHandle_t handle, const Pointers& pointers) const {
  auto addresses = addresses_of(pointers);
  check(frontend_->execute(handle, addresses, pointers.workspace));
}

std::unordered_map<int64_t, void*> addresses_of(const Pointers& pointers) {
  return {{x_uid, const_cast<void*>(pointers.x)},       {w_uid, const_cast<void*>(pointers.w)},
          {v_uid, const_cast<void*>(pointers.v)},       {addend_uid, const_cast<void*>(pointers.addend)},
          {bias_uid, const_cast<void*>(pointers.bias)}, {y_uid, pointers.y}};
}

std::string description_of(cudnnHandle_t handle, int ordinal) {
  fe::DeviceProperties device;
  check(device.set_handle(handle).set_device_id(ordinal).build());
  std::vector<uint8_t> bytes;
  check(device.serialize(bytes));
  return {bytes.begin(), std::ranges::find(bytes, 0)};
}

}  // namespace sprat::cuda::module
