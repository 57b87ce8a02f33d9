// Graphs that are read from .sprat files, and run: whole ones give the same bits, and mutated ones never crash.
#include <catch2/catch_test_macros.hpp>
#include <cstring>

#include "runtime/model.hpp"
#include "runtime/source.hpp"
#include "serialization/compiled/layout.hpp"
#include "serialization/onnx/reading/import.hpp"
#include "serialization/tensors/file.hpp"
#include "tests/support/folder.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {
namespace {

namespace fs = std::filesystem;

std::vector<Tensor> outputs_of(const Model& model, Tensors inputs, const RunOptions& options = {}) {
  std::vector<Tensor> outputs(model.summary().outputs.size());
  model.run(inputs, outputs, options);
  return outputs;
}

std::set<fs::path> entries_of(const fs::path& folder) { return {fs::directory_iterator(folder), {}}; }

// From the files input_0.pb and so on, in the first folder of a case.
std::vector<Tensor> inputs_of(const fs::path& folder, const Summary& summary) {
  const std::set<fs::path> entries = entries_of(folder);
  const auto data = std::ranges::find_if(entries, [](const fs::path& entry) { return is_directory(entry); });
  require(data != entries.end(), "the case has no inputs");
  std::vector<Tensor> inputs(summary.inputs.size());
  for (const fs::path& file : entries_of(*data)) {
    const std::string name = file.stem();
    if (!name.starts_with("input_")) continue;
    const size_t position = std::stoul(name.substr(name.find('_') + 1));
    inputs.at(position) = read_tensor(file, summary.inputs.at(position).element.value_or(Element::undefined)).tensor;
  }
  return inputs;
}

Model stored_and_loaded(const fs::path& model, const Options& options, const fs::path& file) {
  Source source = read_source(model, {});
  Journal journal;
  rewrite(source, options, journal);
  write_source(file, source);
  return {read_source(file, {}), options};
}

// False if sprat cannot run the case even from its ONNX file.
bool round_trips(const fs::path& folder, const Options& options, const fs::path& file) {
  std::vector<Tensor> inputs;
  std::vector<Tensor> wanted;
  std::optional<Model> original;
  try {
    original.emplace(import_onnx(folder / "model.onnx"), options);
    inputs = inputs_of(folder, original->summary());
    wanted = outputs_of(*original, inputs);
  } catch (const Error&) {
    return false;
  }
  std::vector<Tensor> got;
  CHECK_NOTHROW(got = outputs_of(stored_and_loaded(folder / "model.onnx", options, file), inputs));
  const auto is_random = [&] { return outputs_of(*original, inputs) != wanted; };
  CHECK((got == wanted || is_random()));
  return true;
}

// Hidden, since it needs a folder of cases. tests/cli/test_format.py gives it ONNX's own.
TEST_CASE("each case in SPRAT_CASES gives the same bits from a compiled file", "[.cases]") {
  const char* cases = std::getenv("SPRAT_CASES");  // NOLINT(concurrency-mt-unsafe)
  REQUIRE(cases != nullptr);
  const Folder scratch;
  int count = 0;
  for (const fs::path& folder : entries_of(cases)) {
    for (const bool optimize : {true, false}) {
      CAPTURE(folder, optimize);
      count += round_trips(folder, {.threads = 1, .optimize = optimize}, scratch.path() / "model.sprat") ? 1 : 0;
    }
  }
  WARN(count << " round trips");
}

// Changes a word of the index, and repairs the checksum. Most words are offsets, whose change the verifier finds, so it
// prefers small ones: numbers, lengths and the values that nodes read.
void mutate(std::string& file, Random& random) {
  compiled::Header header;
  std::memcpy(&header, file.data(), sizeof header);
  const std::span words(reinterpret_cast<uint32_t*>(file.data() + sizeof header),
                        header.index_bytes / sizeof(uint32_t));
  const auto any_word = [&] { return &words[random.between(0, std::ssize(words) - 1)]; };
  uint32_t* word = any_word();
  while (*word > 256 && random.chance(0.9)) word = any_word();
  *word = random.one_of<uint32_t>({*word + 1, *word - 1, *word * 2, *word ^ (1U << random.between(0, 31)), *any_word(),
                                   0, static_cast<uint32_t>(random.between(1, 40)), ~0U, ~0U >> 1});
  header.checksum = compiled::checksum_of(header, compiled::bytes_of(words));
  std::memcpy(file.data(), &header, sizeof header);
}

// A mutated graph may rightly ask for much time or memory.
void run_within_limits(const std::string& file, Tensors inputs) {
  const Model model(read_source(std::as_bytes(std::span(file)), {}), {.threads = 1, .memory_limit = 16 << 20});
  outputs_of(model, inputs, {.stop = {.deadline = Stop::now() + 2'000'000'000}});
}

TEST_CASE("a mutated file with the right checksum runs or is refused", "[compiled]") {
  const std::string whole(read_file(SPRAT_SOURCE "/tests/format_1/model.sprat").view());
  Random random(1);
  const std::vector inputs{random.tensor({2, 4, 4, 4}), Tensor::scalar(Element::i64, 1),
                           Tensor::scalar(Element::boolean, 0), Tensor::strings({2}, {"cat", "dog"}), Tensor()};
  run_within_limits(whole, inputs);

  int ran = 0;
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    INFO("trial " << trial);
    std::string file = whole;
    mutate(file, random);
    try {
      run_within_limits(file, inputs);
      ++ran;
    } catch (const Error&) {
      ++refused;
    } catch (const Stopped&) {
      ++ran;
    }
  }
  CHECK(ran > 100);
  CHECK(refused > 1000);
}

}  // namespace
}  // namespace sprat::test
