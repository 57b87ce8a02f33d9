// Building a model in C++17. The calls of the other systems are in sprat/ops/megengine.hpp and its neighbours.
//
//   sprat::Builder graph;
//   auto x = graph.input("x", sprat::Element::f32, {"batch", 10});
//   graph.output("y", softmax(2 * x + 1));
//   auto model = graph.compile();
#pragma once

#include <sprat/graph.hpp>
#include <sprat/ops/onnx.hpp>
#include <sprat/ops/own.hpp>
