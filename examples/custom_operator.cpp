// Adds an operator of the program's own, whose outputs' size depends on the data, and uses it in code and from a file.
#include <algorithm>
#include <iostream>
#include <sprat/builder.hpp>
#include <sprat/custom.hpp>
#include <stdexcept>
#include <vector>

// KeepAbove gives the elements that are above a threshold, and their positions.
sprat::Registry own_operators() {
  const auto shape_rule = [](const sprat::Call& call) {
    if (call.type(0).element != sprat::Element::f32) throw std::invalid_argument("the input must be float32");
    return sprat::Types{{sprat::Element::f32, {"kept"}}, {sprat::Element::i64, {"kept"}}};
  };
  const auto compute = [](sprat::Run& run) {
    const auto x = run.input(0).values<float>();
    const auto is_kept = [threshold = run.real("threshold", 0)](float value) { return value > threshold; };
    const int64_t kept = std::count_if(x.begin(), x.end(), is_kept);
    std::copy_if(x.begin(), x.end(), run.output<float>(0, {kept}), is_kept);
    auto* positions = run.output<int64_t>(1, {kept});
    for (size_t i = 0; i < x.size(); ++i) {
      if (is_kept(x[i])) *positions++ = static_cast<int64_t>(i);
    }
  };
  sprat::Registry registry;
  registry.add("com.example", "KeepAbove", shape_rule, compute);
  return registry;
}

void show(const char* title, const sprat::Model& model) {
  const std::vector<float> x{1, 5, 2, 7};
  const auto outputs = model.run({sprat::view(x, {4})});
  std::cout << title << ':';
  for (size_t i = 0; i < outputs[0].count(); ++i) {
    std::cout << ' ' << outputs["values"].values<float>()[i] << '@' << outputs["positions"].values<int64_t>()[i];
  }
  std::cout << '\n';
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: custom_operator OUTPUT.onnx\n";
    return 2;
  }
  try {
    const sprat::Registry registry = own_operators();
    sprat::Builder graph({.registry = registry});
    auto x = graph.input("x", sprat::Element::f32, {"length"});
    auto [values, positions] = sprat::node<2>("com.example.KeepAbove", {x}, {{"threshold", 4.0}});
    graph.output("values", 10 * values);
    graph.output("positions", positions);
    graph.save(argv[1]);

    show("built", graph.compile());
    show("loaded", sprat::Model::load(argv[1], {.registry = registry}));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
