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

std::optional<Step> accept(Offer offer, const Problem& problem) {
  if (auto* step = std::get_if<Step>(&offer)) return std::move(*step);
  if (const auto reason = std::get<Decline>(offer).reason; !reason.empty() && is_logged(LogLevel::debug)) {
    log(LogLevel::debug, text("a kernel declines {} to {}: {}", problem.op.name(), problem.output, reason));
  }
  return std::nullopt;
}

}  // namespace sprat
