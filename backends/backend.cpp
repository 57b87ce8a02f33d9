#include "backends/backend.hpp"

#include <algorithm>

#include "ops/core/log.hpp"

namespace sprat {

std::optional<Program> Problem::as_program() const {
  if (const auto* fused = as<Fused>()) return fused->program;
  const auto* single = as<Pointwise>();
  const auto is_f32 = [](const Fact& fact) { return fact.element == Element::f32; };
  if (single == nullptr || !Program::admits(single->function) || !std::ranges::all_of(inputs, is_f32)) return {};
  return Program{arity(single->function), {{*single, {0, arity(single->function) - 1}}}};
}

std::optional<Step> accept(std::string_view kernel, Offer offer, const Problem& problem) {
  if (auto* step = std::get_if<Step>(&offer)) {
    step->kernel = kernel;
    return std::move(*step);
  }
  const std::string_view reason = std::get<Decline>(offer).reason;
  if (reason.empty()) return std::nullopt;
  if (problem.refusals != nullptr) problem.refusals->push_back({kernel, reason});
  if (is_logged(LogLevel::debug)) {
    log(LogLevel::debug, text("{} declines {} to {}: {}", kernel, problem.op.name(), problem.output, reason));
  }
  return std::nullopt;
}

}  // namespace sprat
