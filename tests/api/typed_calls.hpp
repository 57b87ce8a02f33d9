// A builder for tests of the typed calls, which checks each call's type and then runs them all.
#pragma once

#include <catch2/matchers/catch_matchers_vector.hpp>
#include <cstdlib>
#include <sprat/builder.hpp>
#include <sprat/inside.hpp>

#include "tests/api/checks.hpp"

namespace sprat::test {

class Trial {
 public:
  explicit Trial(const BuilderOptions& options = {}) : graph(options) {}

  // A model's input, which will be fed 1, 2, 3 and so on, up to 7 and round again.
  Value operator()(const Ints& shape, Element element = Element::f32) {
    Floats values(View(nullptr, element, shape).count());
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 7 + 1);
    feed_.push_back(Tensor::copy(view(values, shape), element));
    return graph.input("", element, {shape.begin(), shape.end()});
  }

  // If `values` are given, the output must begin with them.
  void expect(const Value& value, const std::string& type, const Floats& values = {}) {
    CAPTURE(value.name());
    CHECK(to_string(value) == type);
    graph.output("", value);
    expected_.push_back(values);
  }

  // Runs the model, which must have every operator of the domain `title`, if there is one.
  void finish(const std::string& title) const {
    const Model model = graph.compile();
    const Outputs outputs = model.run(std::vector<Input>(feed_.begin(), feed_.end()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      CAPTURE(model.outputs()[i].name);
      Floats values = contents(Tensor::copy(outputs[i], Element::f32));
      values.resize(expected_[i].size());
      CHECK_THAT(values, Catch::Matchers::Approx(expected_[i]).margin(1e-4));
    }
    for (const sprat_operator* each : operators()) {
      CAPTURE(each->name);
      if (each->domain == title) CHECK(model.summary().operators.count(title + "." + each->name) == 1);
    }
    // For the test that shows these models to ONNX's checker.
    if (const char* folder = std::getenv("SPRAT_TEST_MODELS"))
      graph.save(std::string(folder) + "/calls_" + title + ".onnx");
  }

  Builder graph;

 private:
  std::vector<Tensor> feed_;
  std::vector<Floats> expected_;
};

}  // namespace sprat::test
