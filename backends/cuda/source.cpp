#include "backends/cuda/source.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "backends/cuda/command.hpp"

namespace sprat::cuda {
namespace {

// In the order of Function.
constexpr std::string_view function_names[] = {
    "abs",  "neg",       "floor", "ceil",       "round",        "sign",       "sqrt",    "exp",      "expm1",
    "log",  "log1p",     "sin",   "cos",        "tan",          "asin",       "acos",    "atan",     "sinh",
    "cosh", "asinh",     "acosh", "atanh",      "erf",          "tanh",       "sigmoid", "softplus", "silu",
    "gelu", "gelu_tanh", "clamp", "leaky_relu", "hard_sigmoid", "hard_swish", "add",     "sub",      "mul",
    "div",  "div_round", "mod",   "fmod",       "pow",          "max",        "min"};
static_assert(std::size(function_names) == static_cast<size_t>(Function::is_nan));

void append_expanded(std::string_view source, std::set<std::string_view>& included, std::string& result) {
  constexpr std::string_view directive = "#include \"";
  for (const auto range : std::views::split(source, '\n')) {
    const std::string_view line(range.begin(), range.end());
    if (line.starts_with(directive)) {
      const std::string_view path = line.substr(directive.size(), line.rfind('"') - directive.size());
      const auto header = std::ranges::find(device_headers(), path, &Header::path);
      if (header == device_headers().end()) fail(ErrorCode::device, "there is no device header {}", path);
      if (included.insert(header->path).second) append_expanded(header->text, included, result);
    } else if (line != "#pragma once") {
      result.append(line) += '\n';
    }
  }
}

}  // namespace

std::string with_headers(std::string_view source) {
  std::set<std::string_view> included;
  std::string result;
  append_expanded(source, included, result);
  return result;
}

std::string function_name(Function function) {
  return text("function::{}", function_names[static_cast<int>(function)]);
}

bool has_parameters(Function function) { return function >= Function::clamp && function <= Function::hard_swish; }

std::string compute_function(const Program& program, int done) {
  const auto name = [&](int index) {
    return text("r{}", done > 0 && index == program.operands + done - 1 ? 0 : index);
  };
  std::string code = "SPRAT_DEVICE float compute(float r0";
  for (int operand = 1; operand < program.operands; ++operand) code += text(", float r{}", operand);
  code += ") {\n";
  int last = 0;
  for (int i = done; i < std::ssize(program.instructions); ++i) {
    const auto& [op, arguments] = program.instructions[i];
    std::string list = name(arguments[0]);
    if (arity(op.function) == 2) list += ", " + name(arguments[1]);
    if (has_parameters(op.function)) {
      list += text(", {}, {}", literal(static_cast<float>(op.alpha)), literal(static_cast<float>(op.beta)));
    }
    last = program.operands + i;
    code += text("  const float r{} = {}({});\n", last, function_name(op.function), list);
  }
  return code + text("  return r{};\n}}\n", last);
}

}  // namespace sprat::cuda
