// The quantizer through the C++ and C APIs. tests/cli has the kinds of model.
#include <cfenv>
#include <random>
#include <sprat/builder.hpp>
#include <sprat/quantize.hpp>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

namespace sprat::test {
namespace {

constexpr int64_t width = 32;

Floats noise(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  Floats values(count);
  std::generate(values.begin(), values.end(), [&] { return std::normal_distribution<float>()(random); });
  return values;
}

// Two products, and samples that all lie in one buffer.
struct Subject {
  Subject() {
    Builder graph;
    Value x = graph.input("x", Element::f32, {"batch", width});
    for (const unsigned seed : {100, 101}) x = matmul(x, graph.constant(noise(width * width, seed), {width, width}));
    graph.output("y", x);
    graph.save(file);
  }

  Sample read(size_t index) {
    const Floats values = noise(buffer.size(), index);
    std::copy(values.begin(), values.end(), buffer.begin());
    return {{view(buffer, {4, width})}};
  }
  QuantizeReport quantize(const QuantizeOptions& options) {
    return sprat::quantize(file, output, options, {count, [&](size_t index) { return read(index); }});
  }

  double error() {
    const Model original = Model::load(file);
    const Model quantized = Model::load(output);
    double difference = 0;
    double norm = 0;
    for (size_t index = 0; index < count; ++index) {
      const Floats wanted = contents(original.run(read(index).inputs)[0]);
      const Floats got = contents(quantized.run(read(index).inputs)[0]);
      for (size_t i = 0; i < got.size(); ++i) {
        difference = std::hypot(difference, got[i] - wanted[i]);
        norm = std::hypot(norm, wanted[i]);
      }
    }
    return difference / norm;
  }

  size_t count = 6;
  TemporaryFolder folder;
  std::filesystem::path file = folder / "model.onnx";
  std::filesystem::path output = folder / "out.onnx";
  Floats buffer = Floats(4 * width);
};

TEST_CASE("The quantizer reports the error of the file that it writes", "[quantize]") {
  Subject subject;
  QuantizeOptions options;
  for (const QuantizeMode mode : {QuantizeMode::static_int8, QuantizeMode::dynamic_int8, QuantizeMode::int4}) {
    options.mode = mode;
    options.max_error = 0;
    const QuantizeReport whole = subject.quantize(options);
    CHECK(std::abs(whole.error.value() / subject.error() - 1) < 1e-4);
    CHECK(whole.worst_output == "y");
    REQUIRE(whole.layers.size() == 2);
    CHECK((whole.layers[0].operation == "MatMul" && whole.layers[0].is_quantized && !whole.layers[0].sensitivity));

    options.max_error = *whole.error * 0.9;
    const QuantizeReport bounded = subject.quantize(options);
    CHECK(subject.error() <= options.max_error);
    CHECK(std::abs(bounded.error.value() / subject.error() - 1) < 1e-4);
    CHECK(bounded.layers[0].is_quantized == (bounded.layers[0].sensitivity < bounded.layers[1].sensitivity));
    CHECK(bounded.layers[0].is_quantized != bounded.layers[1].is_quantized);
  }
}

TEST_CASE("The caller's rounding mode changes nothing that the quantizer writes", "[quantize]") {
  Subject subject;
  subject.count = 0;
  QuantizeOptions options;
  options.mode = QuantizeMode::dynamic_int8;
  const auto written_in = [&](int mode) {
    std::fesetround(mode);
    subject.quantize(options);
    CHECK(std::fegetround() == mode);
    std::fesetround(FE_TONEAREST);
    std::ifstream file(subject.output, std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  CHECK((written_in(FE_UPWARD) == written_in(FE_TONEAREST)));
}

TEST_CASE("What a callback of the quantizer throws ends the work, and reaches the caller", "[quantize]") {
  Subject subject;
  std::vector<std::string> steps;
  QuantizeOptions options;
  options.progress = [&](std::string_view stage, size_t done, size_t total) {
    steps.push_back(std::string(stage) + " " + std::to_string(done) + "/" + std::to_string(total));
    if (stage == "Measuring") throw std::domain_error("enough");
  };
  subject.count = 2;
  CHECK_THROWS_AS(subject.quantize(options), std::domain_error);
  CHECK(steps == std::vector<std::string>{"Finding outliers 0/2", "Finding outliers 1/2", "Calibrating 0/2",
                                          "Calibrating 1/2", "Measuring 0/2"});
  CHECK_FALSE(exists(subject.output));
}

TEST_CASE("The quantizer refuses options and samples that make no sense", "[quantize]") {
  const Subject subject;
  QuantizeOptions options;
  const auto refuses = [&](const std::string& words, const Samples& samples = {}) {
    check_error(ErrorCode::invalid, words, [&] { quantize(subject.file, subject.output, options, samples); });
  };
  refuses("needs samples to calibrate on");
  refuses("'options->read_sample' is null", {1});
  refuses("sample 0: no input 'z'", {1, [&](size_t) { return Sample{{{"z", view(subject.buffer, {4, width})}}}; }});
  options.mode = QuantizeMode::int4;
  options.max_error = 0.1;
  refuses("needs samples to measure it on");
  options.block_size = 24;
  refuses("the block size is 24");
  options.percentile = NAN;
  refuses("the percentile is nan");
}

TEST_CASE("In C, the quantizer has defaults, and hands back a callback's own error", "[quantize]") {
  const Subject subject;
  sprat_quantize_options options{};
  options.size = sizeof options;
  options.mode = SPRAT_QUANTIZE_INT4;
  const auto call = [&] {
    detail::check(sprat_quantize(subject.file.c_str(), &options, subject.output.c_str(), nullptr));
  };
  call();
  CHECK(summarize(subject.output).operators.at("com.microsoft.MatMulNBits") == 2);

  options.sample_count = 1;
  options.read_sample = [](void*, size_t, sprat_sample*) { return sprat_error_create(SPRAT_TIMEOUT, "too slow"); };
  check_error(ErrorCode::timeout, "too slow", call);
  options.mode = 9;
  check_error(ErrorCode::invalid, "there is no mode 9", call);
}

}  // namespace
}  // namespace sprat::test
