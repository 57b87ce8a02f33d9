// Parses an ONNX file, or says what is wrong with it.
#include "serialization/onnx/file.hpp"

namespace sprat {
namespace {

// Parsing gives no reason for a failure, but the first bytes tell a damaged model from another kind of file.
[[noreturn]] void refuse_unparsed(std::string_view bytes) {
  constexpr char ir_version_tag = proto::Model::kIrVersionFieldNumber << 3;
  require(!bytes.starts_with("PK"), "this is a zip archive or a PyTorch checkpoint, not an ONNX model");
  require(bytes.starts_with(ir_version_tag), "this is not an ONNX model");
  // Protocol Buffers parses 100 levels of messages, and each subgraph takes three.
  fail(ErrorCode::invalid,
       "the {} bytes do not parse as an ONNX model: it is cut short or damaged, or its subgraphs nest over 30 deep",
       bytes.size());
}

}  // namespace

OnnxFile::OnnxFile(const std::filesystem::path& file, const Mapping& mapping) : tensors_(file, mapping) {
  parse(mapping.view());
}

OnnxFile::OnnxFile(std::string_view bytes) : tensors_({}, {}) { parse(bytes); }

OnnxFile::OnnxFile(const proto::Model& edited, const OnnxFile& original) : tensors_(original.tensors_) {
  *model_ = edited;
  list_functions();
}

void OnnxFile::parse(std::string_view bytes) {
  refuse_placeholder(bytes);
  if (bytes.size() > max_message_bytes) {
    fail(ErrorCode::too_large, "an ONNX file cannot be over 2 GB; save the model with its weights as external data");
  }
  if (!model_->ParseFromString(borrowed_cord(bytes))) refuse_unparsed(bytes);
  require(model_->has_graph(), "this is not an ONNX model, or it is cut short: it holds no graph");
  list_functions();
}

void OnnxFile::list_functions() {
  for (const proto::Function& function : model_->functions()) {
    const bool is_new =
        functions_.try_emplace({domain_named(function.domain()), function.name(), function.overload()}, &function)
            .second;
    require(is_new, "the function '{}' is defined twice", function.name());
  }
}

const proto::Function* OnnxFile::function_of(const proto::Node& node) const {
  if (functions_.empty()) return nullptr;
  const auto found = functions_.find({domain_named(node.domain()), node.op_type(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

std::string_view domain_named(std::string_view spelling) { return spelling == "ai.onnx" ? "" : spelling; }

Opsets opsets_of(const Repeated<proto::Opset>& imports) {
  Opsets opsets;
  for (const proto::Opset& opset : imports) {
    // ONNX binds a node to the highest version of its domain that is imported.
    int64_t& version = opsets[std::string(domain_named(opset.domain()))];
    version = std::max(version, opset.version());
  }
  return opsets;
}

bool is_operator(const proto::Node& node, std::string_view name) {
  return node.op_type() == name && domain_named(node.domain()).empty();
}

std::string_view label_of(const proto::Node& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::string proto::to_string(const Node& node) { return text("{} node '{}'", node.op_type(), label_of(node)); }

}  // namespace sprat
