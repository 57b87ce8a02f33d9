// Changes a .sprat file by the fields of its index, so that it still passes the verifier.
#include <cstring>

#include "serialization/compiled/index_generated.h"
#include "serialization/compiled/layout.hpp"
#include "tests/fuzz/choices.hpp"

namespace sprat::fuzz {
namespace {

using compiled::Header;

template <class T>
using Owned = std::unique_ptr<T>;

class Mutator : Choices {
 public:
  using Choices::Choices;

  void change(schema::IndexT& index) {
    Owned<schema::TensorT>* tensor = any(index.tensors);
    Owned<schema::BlobT>* blob = any(index.blobs);
    const int64_t part = between(0, 39);
    if (part < 8 && tensor) return change(**tensor);
    if (part == 8 && blob) return change(chance(0.5) ? (*blob)->offset : (*blob)->size);
    if (part == 9) return change(*one_of({index.rewrites.get(), index.symbols.get(), index.records.get()}));
    if (part < 16) return change(*index.summary);
    change(*index.graph);
  }

 private:
  template <std::integral T>
  void change(T& number) {
    number = static_cast<T>(integer(static_cast<int64_t>(number)));
  }

  template <std::integral T>
  void change(std::vector<T>& numbers) {
    edit(numbers, [&](T& number) { change(number); });
  }

  // Its tables cannot be null.
  template <class T>
  void rearrange(std::vector<Owned<T>>& tables) {
    std::vector<T> copies;
    copies.reserve(tables.size());
    for (const Owned<T>& table : tables) copies.push_back(*table);
    if (!copies.empty()) edit(copies, [](T&) {});
    tables.clear();
    for (T& copy : copies) tables.push_back(std::make_unique<T>(std::move(copy)));
  }

  void change(schema::GraphT& graph) {
    Owned<schema::NodeT>* node = any(graph.nodes);
    const int64_t part = between(0, 29);
    if (part == 0) return change(graph.input_count);
    if (part == 1) return change(graph.constants);
    if (part == 2) return change(graph.outputs);
    if (part == 3 || !node) return rearrange(graph.nodes);
    change(**node);
  }

  void change(schema::NodeT& node) {
    Owned<schema::GraphT>* body = any(node.bodies);
    schema::Binding* binding = any(node.bindings);
    const int64_t part = between(0, 29);
    if (part < 15 && body) return change(**body);
    if (part == 15 && binding) return static_cast<void>(*binding = schema::Binding(integer(0), integer(0), integer(0)));
    if (part == 16) return change(node.output_count);
    if (part == 17) return static_cast<void>(node.action = static_cast<schema::Action>(between(0, 7)));
    if (part < 22 || !node.fields) return change(node.inputs);
    change(*node.fields);
  }

  void change(schema::TensorT& tensor) {
    const int64_t part = between(0, 9);
    if (part == 0) return change(*tensor.element);
    if (part < 3) return change(*tensor.extents);
    if (tensor.strings) return change(*tensor.strings);
    if (tensor.offset) return change(*tensor.offset);
    if (tensor.bytes.size() < sizeof(int64_t)) return change(tensor.bytes);
    uint8_t* place = &tensor.bytes[between(0, std::ssize(tensor.bytes) / 8 - 1) * 8];
    int64_t number = 0;
    std::memcpy(&number, place, sizeof number);
    change(number);
    std::memcpy(place, &number, sizeof number);
  }

  static void list_all(schema::DatumT& datum, std::vector<schema::DatumT*>& all) {
    all.push_back(&datum);
    for (const Owned<schema::DatumT>& item : datum.items) list_all(*item, all);
  }

  void change(schema::DatumT& root) {
    std::vector<schema::DatumT*> all;
    list_all(root, all);
    schema::DatumT& datum = **any(all);
    if (!datum.text.empty() && chance(0.7)) return static_cast<void>(datum.text = text_for(datum.text));
    if (!datum.items.empty()) return rearrange(datum.items);
    if (datum.real) return static_cast<void>(datum.real = real(*datum.real));
    if (!datum.reals.empty()) return edit(datum.reals, [&](double& number) { number = real(number); });
    if (chance(0.1)) return static_cast<void>(datum.items.push_back(std::make_unique<schema::DatumT>(**any(all))));
    datum.integers.empty() && chance(0.8) ? change(datum.integer) : change(datum.integers);
  }

  // Names of operators and enumerators are remembered from file to file.
  std::string text_for(const std::string& old) {
    static std::vector<std::string> seen;
    if (seen.size() < 2000 && std::ranges::count(seen, old) == 0) seen.push_back(old);
    return chance(0.6) ? *any(seen) : word(old);
  }
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) try {
  Header header{};
  require(size >= sizeof header && seed % 32 != 0, "its bytes are changed instead");
  std::memcpy(&header, data, sizeof header);
  const size_t bulk_start = compiled::aligned(header.index_end(), compiled::page_bytes);
  require(bulk_start < size, "it has no bulk");
  if (seed % 16 == 0) {  // No part moves.
    const auto part = seed % 64 == 16 ? std::span(data + bulk_start, data + size) : std::span(data, header.index_end());
    LLVMFuzzerMutate(part.data(), part.size(), part.size());
    return size;
  }
  const std::string stored(data + sizeof header, data + header.index_end());
  compiled::verify_index(stored);
  const Owned<schema::IndexT> index = schema::UnPackIndex(stored.data());
  Mutator(seed).change(*index);

  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Index::Pack(builder, index.get()));
  header.index_bytes = builder.GetSize();
  std::string file(compiled::bytes_of(std::span(&header, 1)));
  file += compiled::bytes_of(builder.GetBufferSpan());
  file.resize(compiled::aligned(file.size(), compiled::page_bytes));
  return give_back(file.append(data + bulk_start, data + size), data, size, max_size);
} catch (const Error&) {
  return LLVMFuzzerMutate(data, size, max_size);
}

}  // namespace sprat::fuzz
