// Opens a .sprat file: checks its header and index, and then reads what is asked for.
#include <sys/mman.h>

#include <cstring>

#include "graph/folding/allowance.hpp"
#include "graph/optimize.hpp"
#include "serialization/compiled/compiled.hpp"
#include "serialization/compiled/graph_reader.hpp"
#include "serialization/compiled/layout.hpp"

namespace sprat {
namespace compiled {
namespace {

const Header& header_of(const Mapping& file) { return *reinterpret_cast<const Header*>(file.data.get()); }
const schema::Index& index_of(const Mapping& file) { return *schema::GetIndex(file.data.get() + sizeof(Header)); }
size_t bulk_start(const Header& header) { return aligned(header.index_end(), page_bytes); }

void check_file(const Mapping& file) {
  refuse_placeholder(file.view());
  require(file.view().starts_with(magic), "this is not a compiled model");
  require(file.size >= sizeof(Header), "the file is cut short: it has only {} bytes", file.size);
  const Header& header = header_of(file);
  if (header.format > compiled_format) {
    fail(ErrorCode::unsupported, "the file has format {}, but this sprat reads up to format {}: it needs a newer one",
         header.format, compiled_format);
  }
  const std::string_view index = file.view().substr(sizeof(Header), header.index_bytes);
  require(file.size >= header.file_bytes, "the file is cut short or damaged: it has {} of its {} bytes", file.size,
          header.file_bytes);
  require(header.checksum == checksum_of(header, index), "the file is damaged: its graph has the wrong checksum");
  require(file.size == header.file_bytes, "the file is damaged: it has {} bytes, but was written with {}", file.size,
          header.file_bytes);
  require(header.format > 0 && bulk_start(header) + tail_bytes <= file.size,
          "the file is damaged: its header is wrong");
  verify_index(index);
}

Decoder decoder_of(const Mapping& file) {
  const Header& header = header_of(file);
  const size_t start = bulk_start(header);
  return {index_of(file), header.index_bytes, {{file.data, file.data.get() + start}, file.size - start}};
}

void check_declaration(const Declaration& declared) {
  const bool holds_items = declared.element && is_container(*declared.element);
  require(holds_items == (declared.item != nullptr), "'{}' must declare items if it is a container, and only then",
          declared.name);
  if (declared.item) check_declaration(*declared.item);
}

Summary read_summary(Decoder& decoder, const schema::Index& index) {
  auto summary = decoder.get<Summary>(index.summary());
  std::ranges::for_each(summary.outputs, check_declaration);
  for (Declaration& input : summary.inputs) {
    check_declaration(input);
    const int rank = input.shape ? input.shape->rank() : 0;
    require(rank <= max_rank, "input '{}' has {} axes, but at most {} are allowed", input.name, rank, max_rank);
    if (input.element == Element::optional && !input.fallback)
      input.fallback = Tensor::container(Element::optional, {});
  }
  return summary;
}

Attachments read_attachments(Decoder& decoder, const schema::Index& index) {
  Attachments attachments{.records = decoder.get<decltype(Attachments::records)>(index.records())};
  for (const schema::Blob* blob : *index.blobs()) {
    attachments.blobs.emplace(decoder.text_of(blob->key()), decoder.part(blob->offset(), blob->size(), page_bytes));
  }
  return attachments;
}

CompiledModel read_model(const Mapping& file, const CustomOperators& custom) {
  const schema::Index& index = index_of(file);
  Decoder decoder = decoder_of(file);
  CompiledModel result{.model = {read_summary(decoder, index), std::make_unique<Graph>()},
                       .rewrites = decoder.get<Rewrites>(index.rewrites()),
                       .attachments = read_attachments(decoder, index)};
  const auto& [summary, graph] = result.model;
  FoldingAllowance allowance(summary.weight_count);
  const FoldingAllowance::Scope folding(allowance);
  for (const Declaration& input : summary.inputs) graph->add_input(input.name, fact_of(input));
  const auto [constants, outputs] = read_graph(decoder, custom, *index.graph(), *graph);
  require(!outputs.empty() && outputs.size() == summary.outputs.size(), "the graph has {} outputs, but declares {}",
          outputs.size(), summary.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) graph->add_output(summary.outputs[i].name, outputs[i]);
  for (const Value constant : constants) result.constants.push_back(constant.fact().constant);
  defer_untyped(*graph);  // Whatever the file says has been done.
  return result;
}

// Bytes in memory have no name.
template <class Work>
auto naming(const std::string& name, Work work) {
  return name.empty() ? work() : within(name, work);
}

}  // namespace
}  // namespace compiled

using namespace compiled;  // NOLINT(google-build-using-namespace)

bool is_compiled(std::span<const std::byte> bytes) { return bytes_of(bytes).starts_with(magic); }

bool is_compiled(const std::filesystem::path& file) try {
  return map_file(file).view().starts_with(magic);
} catch (const Error&) {
  return false;
}

CompiledFile::CompiledFile(std::string name, Mapping bytes) : name_(std::move(name)), bytes_(std::move(bytes)) {
  naming(name_, [&] { check_file(bytes_); });
}

CompiledFile CompiledFile::map(const std::filesystem::path& file) {
  const Mapping mapping = within(file.native(), [&] { return map_file(file); });
  madvise(mapping.data.get(), mapping.size, MADV_HUGEPAGE);  // For what is not in the system's cache yet.
  return {file, mapping};
}

CompiledFile CompiledFile::copy(const std::filesystem::path& file) {
  CompiledFile copied(file, within(file.native(), [&] { return read_file(file); }));
  copied.check_weights();
  return copied;
}

CompiledFile CompiledFile::copy(std::span<const std::byte> bytes) {
  const Mapping memory{allocate(bytes.size()), bytes.size()};
  std::ranges::copy(bytes, memory.data.get());
  CompiledFile copied({}, memory);
  copied.check_weights();
  return copied;
}

void CompiledFile::check_weights() const {
  const Header& header = header_of(bytes_);
  const bool agrees = header.weights_checksum == checksum_of(std::array{bytes_.view().substr(header.index_end())});
  naming(name_, [&] { require(agrees, "the file is damaged: its weights have the wrong checksum"); });
}

uint32_t CompiledFile::format() const { return header_of(bytes_).format; }

Summary CompiledFile::summary() const {
  return naming(name_, [&] {
    Decoder decoder = decoder_of(bytes_);
    return read_summary(decoder, index_of(bytes_));
  });
}

Rewrites CompiledFile::rewrites() const {
  return naming(name_, [&] { return decoder_of(bytes_).get<Rewrites>(index_of(bytes_).rewrites()); });
}

Attachments CompiledFile::attachments() const {
  return naming(name_, [&] {
    Decoder decoder = decoder_of(bytes_);
    return read_attachments(decoder, index_of(bytes_));
  });
}

CompiledModel CompiledFile::read(const CustomOperators& custom) const {
  return naming(name_, [&] { return read_model(bytes_, custom); });
}

}  // namespace sprat
