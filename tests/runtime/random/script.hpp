// An ONNX model as a list of calls, with what each value holds in each of a few runs.
#pragma once

#include <array>
#include <set>

#include "ops/registry.hpp"

namespace sprat::test {

constexpr int script_opset = 21;
constexpr int run_count = 3;
constexpr int main_run = 1;  // The only large one, if there is any.

template <class T>
using ByRun = std::array<T, run_count>;

// Values are numbered across all bodies.
using Ids = std::vector<int>;
constexpr int omitted = -1;

struct Statement;

struct Body {
  Ids inputs;
  std::vector<Statement> statements;
  Ids outputs;
};

struct Statement {
  Call call;
  Ids inputs;
  Ids outputs;
  std::vector<Body> bodies;  // A Loop's one, or an If's "then" and "else".
};

// For each axis of an input: the name of its size, or nothing if the file fixes it. Empty if it hides even the rank.
using SizeNames = std::optional<std::vector<std::string>>;

struct Script {
  Body main;
  ByRun<std::vector<Tensor>> values;
  std::set<int> constants;
  std::map<int, SizeNames> size_names;  // Of the inputs.

  int add_value();
  std::vector<Tensor> tensors(const Ids& ids, int run) const;
  // Only sizes that change from run to run are free, and those that agree in every run have one name.
  void make_input(int id);
  void remove_unused();
};

std::string to_onnx(const Script& script);
std::string to_string(const Script& script);

}  // namespace sprat::test
