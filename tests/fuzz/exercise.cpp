// Loads a model under limits, makes up its inputs, and runs it on two sets of sizes.
#include "tests/fuzz/exercise.hpp"

#include <map>

#include "runtime/model.hpp"
#include "runtime/source.hpp"
#include "tests/fuzz/choices.hpp"

namespace sprat::fuzz {
namespace {

// Both are low, so that time goes into many small models.
constexpr size_t memory_limit = 8 << 20;
constexpr int64_t run_nanoseconds = 200'000'000;

class Feed {
 public:
  explicit Feed(Choices& choices) : choices_(choices), is_wild_(choices.chance(0.3)) {}

  Tensor value_for(const Declaration& declared) {
    const Element element = declared.element.value_or(Element::f32);
    if (!is_container(element)) return tensor(element, declared.shape.value_or(Shape{2, 3}));
    if (element == Element::map) {
      return Tensor::container(element, {tensor(declared.key.value_or(Element::i64), {2}), tensor(Element::f32, {2})});
    }
    std::vector<Tensor> items(choices_.between(0, element == Element::optional ? 1 : 3));
    for (Tensor& item : items) item = value_for(*declared.item);
    return Tensor::container(element, std::move(items));
  }

 private:
  int64_t size_of(const Dim& dim) {
    if (dim.is_known()) return dim.value();
    return sizes_.try_emplace(to_string(dim), choices_.one_of({0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 17})).first->second;
  }

  Tensor tensor(Element element, const Shape& shape) {
    Extents extents;
    for (const Dim& dim : shape) extents.push_back(size_of(dim));
    if (count_of(extents) > 1 << 15) fail(ErrorCode::too_large, "the input would slow the fuzzer down");
    if (element == Element::string) return Tensor::strings(extents, std::vector<std::string>(count_of(extents), "a 1"));
    Tensor result(element, extents);
    for (int64_t i = 0; i < result.count(); ++i) {
      if (is_float(element)) {
        result.set(i, is_wild_ ? choices_.real(1) : static_cast<double>(choices_.between(-8, 8)) / 4);
      } else {
        result.set(i, is_wild_ && is_plain(element) ? choices_.integer(0) : choices_.between(0, 1));
      }
    }
    return result;
  }

  Choices& choices_;
  bool is_wild_;
  std::map<std::string, int64_t> sizes_;
};

// The sanitizer then sees an output that points nowhere.
void read_all(const Tensor& output) {
  if (is_container(output.element())) {
    std::ranges::for_each(output.items(), read_all);
  } else if (output != output.owned()) {
    throw std::logic_error("an output differs from itself");
  }
}

void run(const Model& model, Choices& choices) {
  Feed feed(choices);
  const bool takes_fallbacks = choices.chance(0.7);
  std::vector<Tensor> inputs;
  for (const Declaration& input : model.summary().inputs) {
    inputs.push_back(input.fallback && takes_fallbacks ? Tensor() : feed.value_for(input));
  }
  std::vector<Tensor> outputs(model.summary().outputs.size());
  model.run(inputs, outputs, {.stop = {.deadline = Stop::now() + run_nanoseconds}});
  std::ranges::for_each(outputs, read_all);
}

void unless_refused(auto work) try { work(); } catch (const Error& error) {
  learn_from(error.what());
} catch (const Stopped& stopped) {
  learn_from(stopped.what());
}

}  // namespace

void exercise(std::span<const std::byte> file) {
  // By the length alone, so that most mutations keep the options and the inputs.
  Choices choices(file.size());
  using enum ImageLayout;
  const Options options{.threads = 1,
                        .optimize = choices.chance(0.9),
                        .layout = choices.one_of({automatic, automatic, automatic, automatic, nchw, nchw4, nc1hwc0}),
                        .memory_limit = memory_limit};
  unless_refused([&] {
    const Budget::Scope loading(std::make_shared<Budget>(memory_limit), [] { return false; });
    const Model model(read_source(file, {}), options);
    for (int round = 0; round < 2; ++round) unless_refused([&] { run(model, choices); });
  });
}

}  // namespace sprat::fuzz
