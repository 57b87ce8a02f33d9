// Looking inside a model, for C++17. The records are those of inside.h, and live as long as what holds them.
#pragma once

#include <sprat/inside.h>

#include <filesystem>
#include <memory>
#include <sprat/sprat.hpp>

namespace sprat {
inline namespace v1 {

// By domain, then name.
inline Span<const sprat_operator*> operators() {
  const sprat_operators* list = nullptr;
  detail::check(sprat_operators_get(&list));
  return {list->operators, list->count};
}

// What a compiled file holds, besides its summary. Null if the file is not one.
inline std::shared_ptr<const sprat_compiled> summarize_compiled(const std::filesystem::path& file) {
  const sprat_compiled* raw = nullptr;
  detail::check(sprat_compiled_read(file.c_str(), &raw));
  return {raw, sprat_compiled_destroy};
}

// The nodes of an ONNX file's main graph, each after those that it reads.
class Nodes {
 public:
  explicit Nodes(const std::filesystem::path& file) {
    const sprat_nodes* raw = nullptr;
    detail::check(sprat_nodes_read(file.c_str(), &raw));
    raw_.reset(raw, sprat_nodes_destroy);
  }

  size_t size() const { return raw_->count; }
  const sprat_node& operator[](size_t index) const { return *raw_->nodes[index]; }

 private:
  std::shared_ptr<const sprat_nodes> raw_;
};

// How a model runs on some inputs. It may outlive the model.
class Explanation {
 public:
  // Runs once, since sizes and branches may depend on the data.
  Explanation(const Model& model, Span<Input> inputs) {
    const sprat_explanation* raw = nullptr;
    const auto* first = inputs.empty() ? nullptr : &inputs[0].raw();
    detail::check(sprat_model_explain(model.raw(), first, inputs.size(), &raw));
    raw_.reset(raw, sprat_explanation_destroy);
  }

  Span<const sprat_stage*> stages() const { return {raw_->stages, raw_->stage_count}; }
  // How often each applied, by the name that disables it.
  Span<sprat_named_number> rules() const { return {raw_->rules, raw_->rule_count}; }
  Span<const sprat_refusal*> refusals() const { return {raw_->refusals, raw_->refusal_count}; }

 private:
  std::shared_ptr<const sprat_explanation> raw_;
};

inline Span<const char*> inputs_of(const sprat_node& node) { return {node.inputs, node.input_count}; }
inline Span<const char*> outputs_of(const sprat_node& node) { return {node.outputs, node.output_count}; }
inline Span<const sprat_planned_step*> steps_of(const sprat_stage& stage) { return {stage.steps, stage.step_count}; }
inline Span<sprat_buffer> buffers_of(const sprat_stage& stage) { return {stage.buffers, stage.buffer_count}; }
inline Span<const char*> origins_of(const sprat_planned_step& step) { return {step.origins, step.origin_count}; }

// Writes the graph that these options would compile, as an ONNX file with its weights. It needs no GPU. The file
// appears whole or not at all. Only a file with no node in the domain "ai.sprat" can be run again.
inline void write_optimized(const std::filesystem::path& file, const std::filesystem::path& output,
                            const Options& options = {}) {
  const detail::RawOptions raw(options);
  detail::check(sprat_optimize(file.c_str(), &raw, output.c_str()));
}

}  // namespace v1
}  // namespace sprat
