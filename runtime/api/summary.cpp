// The C API's summaries.
#include "runtime/api/summary.hpp"

#include "runtime/api/boundary.hpp"
#include "runtime/source.hpp"

namespace sprat::api {
namespace {

sprat_dim expose(const Dim& dim, Storage& storage) {
  if (dim.is_known()) return {dim.value(), ""};
  std::string name = to_string(dim);
  return {-1, name == "?" ? "" : storage.keep(std::move(name))->c_str()};
}

}  // namespace

sprat_port expose(const Declaration& declared, Storage& storage) {
  sprat_port port{.name = declared.name.c_str(), .rank = -1, .has_default = static_cast<bool>(declared.fallback)};
  if (declared.element) port.element = static_cast<sprat_element>(*declared.element);
  if (declared.key) port.key = static_cast<sprat_element>(*declared.key);
  if (declared.item) port.item = storage.keep(expose(*declared.item, storage));
  if (declared.shape) {
    port.rank = declared.shape->rank();
    port.shape = storage.array(*declared.shape, [&](const Dim& dim) { return expose(dim, storage); });
  }
  return port;
}

Fact fact_from(sprat_element element, const sprat_dim* shape, int32_t rank,
               const std::function<Dim(const std::string& name)>& free_size) {
  require(rank >= 0 && rank <= max_rank, "the rank is {}, not from 0 to {}", rank, max_rank);
  Fact fact{element_numbered(element)};
  for (const auto& [size, name] : array(shape, rank, "shape")) {
    require(size >= -1, "a size is {}, but must be at least 0, or -1 if it is free", size);
    fact.shape.push_back(size >= 0 ? Dim(size) : name && *name ? free_size(name) : Dim::symbol());
  }
  if (fact.shape.is_known()) count_of(fact.shape.extents());
  return fact;
}

sprat_summary expose(const Summary& summary, Storage& storage) {
  const auto port = [&](const Declaration& declared) { return expose(declared, storage); };
  const auto number = [](const auto& entry) { return sprat_named_number{entry.first.c_str(), entry.second}; };
  const auto note = [](const auto& entry) { return sprat_named_text{entry.first.c_str(), entry.second.c_str()}; };
  return {
      .producer = summary.producer.c_str(),
      .ir_version = summary.ir_version,
      .weight_count = summary.weight_count,
      .weight_bytes = summary.weight_bytes,
      .inputs = storage.pointers(summary.inputs, port),
      .input_count = summary.inputs.size(),
      .outputs = storage.pointers(summary.outputs, port),
      .output_count = summary.outputs.size(),
      .metadata = storage.array(summary.metadata, note),
      .metadata_count = summary.metadata.size(),
      .opsets = storage.array(summary.opsets, number),
      .opset_count = summary.opsets.size(),
      .operators = storage.array(summary.operator_counts, number),
      .operator_count = summary.operator_counts.size(),
      .unsupported_operators = storage.strings(summary.unsupported_operators),
      .unsupported_operator_count = summary.unsupported_operators.size(),
  };
}

}  // namespace sprat::api

using namespace sprat;
using namespace sprat::api;

sprat_error* sprat_summary_read(const char* path, const sprat_summary** summary) {
  return guarded([&] {
    const sprat_summary*& result = cleared(summary, "summary");
    result = make_owned<sprat_summary>(
        [&](Storage& storage) { return expose(*storage.keep(summarize_source(non_null(path, "path"))), storage); });
  });
}

void sprat_summary_destroy(const sprat_summary* summary) { destroy(summary); }
