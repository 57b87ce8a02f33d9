// The .sprat file as a container: what it keeps, and what it refuses.
#include "serialization/compiled/compiled.hpp"

#include <cstring>

#include "graph/provenance.hpp"
#include "ops/indexing/sort.hpp"
#include "ops/reductions/normalize.hpp"
#include "serialization/compiled/decoder.hpp"
#include "serialization/compiled/encoder.hpp"
#include "serialization/compiled/layout.hpp"
#include "serialization/onnx/reading/import.hpp"
#include "tests/serialization/files.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {
namespace {

using compiled::Header;

const Tensor matrix = Random(1).tensor({2, 300});

// y = x * matrix
ImportedModel product() {
  proto::Model model = new_model();
  add_initializer(*model.mutable_graph(), "w", matrix);
  add_node(*model.mutable_graph(), "MatMul", {"x", "w"}, {"y"});
  return import_model(model);
}

std::string bytes_written(const ImportedModel& model, const Rewrites& rewrites = {}, const Attachments& extra = {}) {
  const Folder folder;
  write_compiled(folder.path() / "model.sprat", model, rewrites, extra);
  return std::string(read_file(folder.path() / "model.sprat").view());
}

CompiledFile from_memory(const std::string& bytes) { return CompiledFile::copy(std::as_bytes(std::span(bytes))); }

Mapping borrowed(std::string& bytes) { return {unowned(bytes.data()), bytes.size()}; }

// What the decoder makes of a datum in the encoder's buffer, if it expects a T.
template <class T>
T read_as(compiled::Encoder& encoder, compiled::Offset<schema::Datum> stored) {
  flatbuffers::FlatBufferBuilder& builder = encoder.builder();
  const auto symbols = encoder.put(encoder.symbol_names());
  const std::vector<uint32_t> constants;
  const std::vector<int32_t> outputs;
  const std::vector<compiled::Offset<schema::Node>> nodes;
  const std::vector<compiled::Offset<schema::Blob>> blobs;
  const auto graph = schema::CreateGraphDirect(builder, 0, &constants, &nodes, &outputs);
  builder.Finish(
      schema::CreateIndexDirect(builder, stored, stored, graph, &encoder.tensors(), symbols, stored, &blobs));
  compiled::verify_index(compiled::bytes_of(builder.GetBufferSpan()));
  const schema::Index& index = *schema::GetIndex(builder.GetBufferPointer());
  return compiled::Decoder(index, builder.GetSize(), {}).get<T>(index.summary());
}

template <class T>
T read_as(const auto& value) {
  compiled::Encoder encoder;
  return read_as<T>(encoder, encoder.put(value));
}

TEST_CASE("a compiled file keeps the summary, the rewrites and the attachments", "[compiled]") {
  std::string blob(5000, 'b');
  std::string empty;
  const Rewrites rewrites{true, Place::gpu, "nhwc", {"fusion", "idioms"}};
  const Attachments attachments{{{"large", borrowed(blob)}, {"none", borrowed(empty)}}, {{"pick", {"a\0b", 3}}}};
  ImportedModel model = product();
  model.summary.metadata["labels"] = "cat,dog";
  const std::string bytes = bytes_written(model, rewrites, attachments);

  const Folder folder;
  const std::filesystem::path file = folder.write("model.onnx", bytes);
  CHECK(is_compiled(file));
  CHECK_FALSE(is_compiled(folder.write("other.sprat", "text")));
  for (const CompiledFile& opened : {CompiledFile::map(file), CompiledFile::copy(file), from_memory(bytes)}) {
    const CompiledModel read = opened.read();
    CHECK(opened.format() == 1);
    CHECK(opened.summary().metadata == model.summary.metadata);
    CHECK(read.model.summary.operator_counts == model.summary.operator_counts);
    CHECK(read.rewrites == rewrites);
    CHECK(read.attachments.records == attachments.records);
    CHECK(read.attachments.blobs.at("large").view() == blob);
    CHECK(read.attachments.blobs.at("none").size == 0);
    CHECK(read.constants == numbered_constants(*model.graph));
    CHECK(first_output(read.model, {two_floats(1, 2)}) == first_output(model, {two_floats(1, 2)}));
  }
  const CompiledModel mapped = CompiledFile::map(file).read();
  CHECK(reinterpret_cast<uintptr_t>(mapped.attachments.blobs.at("large").data.get()) % compiled::page_bytes == 0);
}

TEST_CASE("weights stay in the file, even once it is replaced", "[compiled]") {
  const Folder folder;
  const std::filesystem::path file = folder.path() / "model.sprat";
  write_compiled(file, product());
  const CompiledFile opened = CompiledFile::map(file);
  const auto weights_of = [&] { return std::ranges::max(opened.read().constants, {}, &Tensor::count); };
  const Tensor weights = weights_of();
  CHECK(weights_of().bytes() == weights.bytes());
  write_compiled(file, product(), {.layout = "nchw"});
  CHECK(weights == matrix);
}

TEST_CASE("one model gives the same bytes each time", "[compiled]") {
  const std::string bytes = bytes_written(product());
  CHECK(bytes_written(product()) == bytes);
  CHECK(bytes_written(from_memory(bytes).read().model) == bytes);
}

TEST_CASE("a newer, shorter, longer or damaged file is refused by name", "[compiled]") {
  const std::string bytes = bytes_written(product());
  const Folder folder;
  const auto refuses = [&](const std::string& changed, const std::string& cause) {
    CHECK_THROWS_WITH(CompiledFile::map(folder.write("bad.sprat", changed)),
                      ContainsSubstring("bad.sprat: ") && ContainsSubstring(cause));
  };
  const auto flipped = [&](size_t offset, char bits) {
    std::string changed = bytes;
    changed[offset] = static_cast<char>(changed[offset] ^ bits);
    return changed;
  };
  refuses({}, "empty");
  refuses(flipped(1, 1), "not a compiled model");
  refuses(flipped(offsetof(Header, format), 3), "has format 2, but this sprat reads up to format 1");
  refuses(bytes + "x", "was written with");
  for (const size_t size : {size_t{20}, size_t{100}, bytes.size() - 1}) refuses(bytes.substr(0, size), "cut short");
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  for (size_t offset = offsetof(Header, index_bytes); offset < header.index_end(); offset += 7) {
    refuses(flipped(offset, 1), "damaged");
  }

  const std::filesystem::path file = folder.write("weights.sprat", flipped(bytes.size() - 100, 1));
  const CompiledFile mapped = CompiledFile::map(file);
  CHECK_THROWS_WITH(mapped.check_weights(), ContainsSubstring("weights.sprat: the file is damaged: its weights"));
  CHECK_THROWS_WITH(CompiledFile::copy(file), ContainsSubstring("its weights"));
}

TEST_CASE("a write that fails leaves nothing behind", "[compiled]") {
  const Folder folder;
  std::filesystem::create_directory(folder.path() / "taken");
  CHECK_THROWS_WITH(write_compiled(folder.path() / "taken", product()), ContainsSubstring("taken: cannot write"));

  // Emitted as a pass would, without a call.
  const ImportedModel model = product();
  Graph& graph = *model.graph;
  graph.add_output("top", emit(TopK{}, {graph.inputs()[0].value, graph.constant(Tensor::list({1}))}));
  CHECK_THROWS_WITH(write_compiled(folder.path() / "model.sprat", model), ContainsSubstring("TopK cannot be stored"));
  CHECK(std::ranges::distance(std::filesystem::directory_iterator(folder.path())) == 1);
}

TEST_CASE("a custom operator is found by name when the file is read", "[compiled]") {
  const auto make = [](const Call& call, const Values& inputs) {
    const Tensor seen = Tensor::list({std::get<int64_t>(call.attributes.at("k")), std::ssize(inputs), bool(inputs[0])});
    return Procedure{"Seen", 1, [](Facts) { return MaybeFacts{Fact{Element::i64, {3}}}; },
                     [seen](Tensors) { return std::vector{seen}; }};
  };
  const CustomOperators custom{{{"", "Seen"}, make}};
  proto::Model model = new_model();
  add_attribute(add_node(*model.mutable_graph(), "Seen", {"", "x"}, {"y"}), "k", proto::Attribute::INT).set_i(7);
  const std::string source = model.SerializeAsString();
  const CompiledFile file = from_memory(bytes_written(import_onnx(std::as_bytes(std::span(source)), {}, custom)));

  CHECK_THROWS_WITH(file.read(), ContainsSubstring("needs the custom operator 'Seen'"));
  const CompiledModel read = file.read(custom);
  CHECK(std::get<Procedure>(read.model.graph->nodes().at(0)->action).run({}).at(0) == Tensor::list({7, 2, 0}));
}

TEST_CASE("an operator that is made again takes only what its lowering gave it", "[compiled]") {
  const Node det =
      emit_again({.call = {.name = "Det"}, .inputs = {Fact{Element::f32, {Dim::symbol(), 2, 2}}}, .name = "Det"});
  Graph graph;
  const auto input = [&](const Shape& shape) { return graph.add_input({}, Fact{Element::f32, shape}); };
  CHECK(graph.replay(det, {input({5, 2, 2})}).at(0).shape() == Shape{Dim(5)});
  CHECK_THROWS_WITH(graph.replay(det, {input({5, 3, 3})}), ContainsSubstring("input 0 must be float32[?, 2, 2]"));
  CHECK_THROWS_WITH(graph.replay(det, {}), ContainsSubstring("takes 1 inputs, not 0"));
}

TEST_CASE("a call is lowered again with what was known of its inputs' contents", "[compiled]") {
  Graph graph;
  const Value x = graph.add_input({}, Fact{Element::f32, {Dim::symbol("n"), 3}});
  const Value signal = graph.add_input({}, Fact{Element::f32, {Dim::symbol(), 9, 1}});
  const Value length = graph.sizes({2 * x.shape()[0]});
  const Value spectrum = graph.call({.name = "DFT"}, {signal, length}).at(0);
  const auto emission = read_as<Emission>(graph.producer(spectrum)->provenance->emission);
  CHECK(to_string(emission.inputs.at(1)->symbolic.value().at(0)) == "2*n");
  CHECK(*emit_again(emission).op() == *graph.producer(spectrum)->op());
}

struct OlderNormalize {
  float epsilon = -0.0F;
  int64_t axis = 3;
};

TEST_CASE("fields go by name, and one that a file lacks takes its default", "[compiled]") {
  const auto read = read_as<Normalize>(OlderNormalize{});
  CHECK(read == Normalize{.axis = 3, .centred = true});
  CHECK(std::signbit(read.epsilon));
  CHECK_THROWS_WITH(read_as<Normalize>(OlderNormalize{.axis = 1LL << 32}), ContainsSubstring("out of range"));
  CHECK_THROWS_WITH(read_as<Softmax>(OlderNormalize{}), ContainsSubstring("no field 'epsilon'"));
  CHECK_THROWS_WITH(read_as<Place>(Element::f32), ContainsSubstring("no choice 'f32'"));
}

TEST_CASE("a list of numbers that is not aligned is refused, though the verifier passes it", "[compiled]") {
  // Four bytes on, the first half of the first number passes for the length of a list.
  const auto read_from = []<class Number>(Number /*type*/, flatbuffers::uoffset_t shift) {
    compiled::Encoder encoder;
    const flatbuffers::uoffset_t list = encoder.builder().CreateVector(std::vector<int64_t>{1, 0}).o - shift;
    return read_as<std::vector<Number>>(encoder, schema::CreateDatum(encoder.builder(), 0, 0, 0, {}, list, list));
  };
  CHECK(read_from(int64_t{}, 0) == std::vector<int64_t>{1, 0});
  CHECK(read_from(double{}, 0).size() == 2);
  CHECK_THROWS_WITH(read_from(int64_t{}, 4), ContainsSubstring("a list of numbers is not aligned"));
  CHECK_THROWS_WITH(read_from(double{}, 4), ContainsSubstring("a list of numbers is not aligned"));
}

TEST_CASE("expressions in sizes keep their form", "[compiled]") {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  for (const Dim& size : {3 * a * a - 1, floor_div(a + 1, 4), min(a, 512), max(a - 2, 0), floor_div(7, b)}) {
    CHECK(to_string(read_as<Dim>(size)) == to_string(size));
  }
  const auto sizes = read_as<Shape>(Shape{a, b, a, broadcast(a, b)});
  CHECK(sizes == Shape{sizes[0], sizes[1], sizes[0], broadcast(sizes[0], sizes[1])});
  CHECK(sizes[0] != sizes[1]);
}

// Hidden, since it writes 4 GB.
TEST_CASE("offsets reach past 4 GB", "[.large]") {
  const size_t size = (size_t{4} << 30) + 1;
  const Folder folder;
  std::filesystem::resize_file(folder.write("zeros", {}), size);
  std::string last = "last";
  write_compiled(folder.path() / "model.sprat", product(), {},
                 {.blobs = {{"a", map_file(folder.path() / "zeros")}, {"b", borrowed(last)}}});
  const CompiledFile file = CompiledFile::map(folder.path() / "model.sprat");
  file.check_weights();
  CHECK(file.read().attachments.blobs.at("a").size == size);
  CHECK(file.read().attachments.blobs.at("b").view() == last);
}

}  // namespace
}  // namespace sprat::test
