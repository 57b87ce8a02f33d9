// The C API's list of operators, a file's nodes, and optimized files.
#include <sprat/inside.h>

#include "runtime/api/boundary.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/storage.hpp"
#include "runtime/compile/plan.hpp"
#include "runtime/model.hpp"
#include "runtime/operators.hpp"
#include "serialization/onnx/reading/taps.hpp"
#include "serialization/onnx/writing/writer.hpp"

using namespace sprat;
using namespace sprat::api;

namespace {

// A record of the C API that is an array of pointers and their count.
template <class List, class Item>
const List* make_list(std::vector<Item> items, const auto& expose) {
  return make_owned<List>([&](Storage& storage) {
    const std::vector<Item>& kept = *storage.keep(std::move(items));
    return List{storage.pointers(kept, [&](const Item& item) { return expose(item, storage); }), kept.size()};
  });
}

sprat_operator expose_operator(const Operator& each, Storage& /*storage*/) {
  return {each.domain.c_str(), each.name.c_str(), each.versions.oldest, each.versions.newest, each.on_gpu};
}

sprat_node expose_node(const FileNode& node, Storage& storage) {
  return {node.name.c_str(),  node.operation.c_str(),        storage.strings(node.inputs),
          node.inputs.size(), storage.strings(node.outputs), node.outputs.size()};
}

}  // namespace

sprat_error* sprat_operators_get(const sprat_operators** operators) {
  return guarded([&] {
    const sprat_operators*& result = cleared(operators, "operators");
    static const auto* const list = make_list<sprat_operators>(all_operators(), expose_operator);
    result = list;
  });
}

sprat_error* sprat_nodes_read(const char* path, const sprat_nodes** nodes) {
  return guarded([&] {
    const sprat_nodes*& result = cleared(nodes, "nodes");
    if (is_compiled(std::filesystem::path(non_null(path, "path")))) {
      fail(ErrorCode::unsupported, "{}: a compiled model no longer has the nodes of its ONNX file", path);
    }
    result = make_list<sprat_nodes>(list_nodes(path), expose_node);
  });
}

void sprat_nodes_destroy(const sprat_nodes* nodes) { destroy(nodes); }

sprat_error* sprat_optimize(const char* path, const sprat_options* options, const char* output_path) {
  return guarded([&] {
    non_null(output_path, "output_path");
    const Options given = checked(read_options(options));
    const Source source = read_source(non_null(path, "path"), read_reading(options));
    const Options settings = options_for(source, given);
    FoldingAllowance allowance(source.model.summary.weight_count);
    const FoldingAllowance::Scope folding(allowance);
    write_onnx(output_path, source.model, [&](Graph& graph) {
      Journal unread;
      if (!source.is_compiled || &graph != source.model.graph.get()) run_passes(graph, settings, unread);
      choose_layouts(graph, settings, unread);
    });
  });
}
