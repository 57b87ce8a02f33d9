// The steps of an ONNX import, in order: parse, summarize, refuse what cannot run, build.
#include "serialization/onnx/reading/import.hpp"

#include <absl/strings/str_join.h>

#include "graph/folding/allowance.hpp"
#include "ops/core/log.hpp"
#include "serialization/onnx/reading/nodes.hpp"
#include "serialization/onnx/reading/summary.hpp"
#include "serialization/onnx/reading/taps.hpp"

namespace sprat {
namespace {

void check_input_type(const proto::Type& type) {
  if (type.has_opaque_type() || type.has_sparse_tensor_type()) {
    fail(ErrorCode::unsupported, "sparse tensors and opaque types are not supported as inputs");
  }
  if (const proto::Type* item = item_type_of(type)) check_input_type(*item);
  if (type.tensor_type().elem_type() != 0) element_numbered(type.tensor_type().elem_type());
  if (const int rank = type.tensor_type().shape().dim_size(); rank > max_rank) {
    fail(ErrorCode::too_large, "it has {} axes, but at most {} are allowed", rank, max_rank);
  }
}

void check_supported(const proto::Model& model, const Summary& summary) {
  check_opsets(summary.opsets);
  if (const auto& names = summary.unsupported_operators; !names.empty()) {
    fail(ErrorCode::unsupported, "unsupported operator{}: {}", names.size() > 1 ? "s" : "", absl::StrJoin(names, ", "));
  }
  for (const proto::ValueInfo& input : model.graph().input()) {
    within(text("input '{}'", input.name()), [&] { check_input_type(input.type()); });
  }
  require(!summary.outputs.empty(), "the graph has no outputs");
}

}  // namespace

ImportedModel import_onnx(OnnxFile&& file, const std::vector<std::string>& taps, const CustomOperators& custom) {
  add_taps(file, taps);
  ImportedModel imported{summarize(file, custom), std::make_unique<Graph>()};
  auto& [summary, graph] = imported;
  check_supported(file.model(), summary);
  read_fallbacks(file, summary.inputs);

  FoldingAllowance allowance(summary.weight_count);
  const FoldingAllowance::Scope folding(allowance);
  Scope inputs;
  for (const Declaration& input : summary.inputs) {
    require(!inputs.contains(input.name), "the input '{}' is declared twice", input.name);
    inputs[input.name] = graph->add_input(input.name, fact_of(input));
  }
  const Values outputs = import_nodes(file, custom, *graph, std::move(inputs));
  for (size_t i = 0; i < outputs.size(); ++i) graph->add_output(summary.outputs[i].name, outputs[i]);
  return imported;
}

ImportedModel import_onnx(const std::filesystem::path& file, const std::vector<std::string>& taps,
                          const CustomOperators& custom) {
  return within(file.native(), [&] { return import_onnx(OnnxFile(file), taps, custom); });
}

ImportedModel import_onnx(std::span<const std::byte> bytes, const std::vector<std::string>& taps,
                          const CustomOperators& custom) {
  return import_onnx(OnnxFile(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())), taps,
                     custom);
}

Summary summarize_onnx(const std::filesystem::path& file) {
  return within(file.native(), [&] {
    OnnxFile parsed(file);
    Summary summary = summarize(parsed);
    try {
      read_fallbacks(parsed, summary.inputs);
    } catch (const Error& error) {
      log(LogLevel::warning, error.within(file.native()).what());  // The rest is still worth having.
    }
    return summary;
  });
}

}  // namespace sprat
