// Builds small graphs, runs them with the reference, and checks that passes keep them valid and their outputs equal.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/windows/conv.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {

class Builder {
 public:
  Graph& graph() { return *graph_; }
  std::shared_ptr<Graph> share() const { return graph_; }

  Value input(const Shape& shape, Element element = Element::f32) {
    return graph_->add_input({}, Fact{element, shape});
  }
  Value untyped_input() { return graph_->add_input({}, std::nullopt); }
  Value output(Value value);

  Value weights(const Extents& extents) { return graph_->constant(random_.tensor(extents)); }
  Value list(const Extents& integers) { return graph_->constant(Tensor::list(integers)); }
  Value integer(int64_t value) { return graph_->constant(Tensor::list({value}).reshaped({})); }
  Value number(double value) { return graph_->constant(Tensor::scalar(Element::f32, value)); }

  // The first output of an ONNX operator.
  Value call(std::string name, Values inputs, Attributes attributes = {});
  // A 3x3 convolution without pads.
  Value conv(Value x, int64_t channels);
  Value linear(Value x, int64_t columns);

 private:
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Random random_{1};
};

// The value that it returns is the graph's last output.
using Recipe = std::function<Value(Builder& b)>;

Window square_window(int64_t size);
Value apply(Function function, Value x);
Value relu(Value x);
Value operator+(Value x, double number);
Value operator*(Value x, double number);
Value operator/(Value x, double number);

// Bodies are specialized as the runtime does it.
std::vector<Tensor> run(const Graph& graph, Tensors inputs);

// Fails the test unless order, uses and facts all agree with the nodes.
void validate(Graph& graph);

// The nodes in order, Sizes left out: "Transpose MatMul+Add".
std::string outline(const Graph& graph);

// The outline once optimized. Fails the test if a pass breaks the graph or changes its outputs. Free sizes are 3.
std::string optimized(const Recipe& recipe, Place place = Place::cpu);

}  // namespace sprat::test
