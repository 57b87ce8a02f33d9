// Walks the nodes that an import would meet: those of subgraphs, and of local functions each time they are called.
#include "serialization/onnx/reading/census.hpp"

#include <algorithm>

#include "serialization/onnx/reading/attributes.hpp"
#include "serialization/onnx/reading/summary.hpp"

namespace sprat {
namespace {

// A few local functions that each call the next twice would expand to billions of nodes.
constexpr int64_t max_nodes = 1'000'000;
constexpr int64_t max_connections = 4'000'000;  // The inputs and outputs of all nodes.
constexpr size_t max_copied_bytes = size_t{1} << 30;
constexpr int max_nesting = 100;
// A sparse tensor is made dense, and need hold no value.
constexpr double max_sparse_elements = 1 << 28;

// Not an integer, since a damaged file's sizes would overflow it.
double element_count(const google::protobuf::RepeatedField<int64_t>& dims) {
  double elements = 1;
  for (const int64_t size : dims) elements *= static_cast<double>(std::max<int64_t>(size, 0));
  return elements;
}

class Census {
 public:
  explicit Census(const OnnxFile& file) : file_(file) { count(file.model().graph(), {}, 0); }

  void report(const CustomOperators& custom, Summary& summary) const {
    for (const auto& [key, uses] : operators_) {
      const auto [domain, name] = key;
      const std::string full_name = domain.empty() ? std::string(name) : text("{}.{}", domain, name);
      summary.operator_counts[full_name] += uses;
      if (is_built_in(domain, name) || custom.contains({std::string(domain), std::string(name)})) continue;
      summary.unsupported_operators.push_back(full_name);
    }
    std::ranges::sort(summary.unsupported_operators);
    summary.weight_count = convert<int64_t>(weight_count_);
    summary.weight_bytes = convert<int64_t>(weight_bytes_);
  }

 private:
  // `arguments` are the attributes of the enclosing function.
  void count(const proto::Graph& graph, const StoredAttributes& arguments, int depth) {
    for (const proto::Tensor& weight : graph.initializer()) count(weight);
    for (const proto::SparseTensor& weight : graph.sparse_initializer()) {
      count(weight.values());
      count_dense(weight);
    }
    for (const proto::Node& node : graph.node()) count(node, arguments, depth);
  }

  void count(const proto::Node& node, const StoredAttributes& arguments, int depth) {
    check_limits(node, depth);
    for (const proto::Attribute& attribute : node.attribute()) {
      const proto::Attribute* meant = attribute_meant(attribute, arguments);
      if (attribute.has_g()) count(attribute.g(), arguments, depth + 1);
      if (attribute.has_t() && is_operator(node, "Constant")) count(attribute.t());
      if (meant != nullptr && meant != &attribute) count_copy(*meant);
      if (meant != nullptr && meant->has_sparse_tensor()) count_dense(meant->sparse_tensor());
    }
    if (const proto::Function* function = file_.function_of(node)) {
      count_copy(*function);
      const StoredAttributes given =
          within(node, [&] { return arguments_of(*function, attributes_of(node, arguments)); });
      for (const proto::Node& inner : function->node()) count(inner, given, depth + 1);
    } else {
      ++operators_[{domain_named(node.domain()), node.op_type()}];
    }
  }

  void check_limits(const proto::Node& node, int depth) {
    if (depth > max_nesting) {
      fail(ErrorCode::too_large, "{}: functions and subgraphs nest over {} deep; does a function call itself?", node,
           max_nesting);
    }
    if (++nodes_ > max_nodes) {
      fail(ErrorCode::too_large, "the graph, its subgraphs and its local functions expand to over {} nodes", max_nodes);
    }
    connections_ += node.input_size() + node.output_size();
    if (connections_ > max_connections) {
      fail(ErrorCode::too_large, "the nodes have over {} inputs and outputs in all", max_connections);
    }
  }

  // The first use of a function or of its argument is paid for by the file's own size.
  void count_copy(const google::protobuf::MessageLite& part) {
    const auto [entry, is_first] = sizes_.try_emplace(&part);
    if (is_first) entry->second = part.ByteSizeLong();
    copied_bytes_ += is_first ? 0 : entry->second;
    if (copied_bytes_ > max_copied_bytes) {
      fail(ErrorCode::too_large, "the calls of local functions would copy over {} bytes", max_copied_bytes);
    }
  }

  void count_dense(const proto::SparseTensor& tensor) {
    sparse_elements_ += element_count(tensor.dims());
    if (sparse_elements_ > max_sparse_elements) {
      fail(ErrorCode::too_large, "the sparse tensors have over {:.0f} elements in all", max_sparse_elements);
    }
  }

  void count(const proto::Tensor& weight) {
    const double elements = element_count(weight.dims());
    const std::optional<Element> element = supported_element(weight.data_type());
    weight_count_ += elements;
    const bool has_size = element && element != Element::string;
    weight_bytes_ += has_size ? elements * bits_of(*element) / 8 : static_cast<double>(weight.ByteSizeLong());
  }

  const OnnxFile& file_;
  HashMap<std::pair<std::string_view, std::string_view>, int64_t> operators_;  // By domain and name.
  HashMap<const google::protobuf::MessageLite*, size_t> sizes_;
  int64_t nodes_ = 0;
  int64_t connections_ = 0;
  size_t copied_bytes_ = 0;
  double sparse_elements_ = 0;
  double weight_count_ = 0;
  double weight_bytes_ = 0;
};

}  // namespace

void take_census(const OnnxFile& file, const CustomOperators& custom, Summary& summary) {
  Census(file).report(custom, summary);
}

}  // namespace sprat
