// Attention whose memory is a matrix of fixed size, which each token decays and adds to.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (q [batch, heads, tokens, sharers, d], k [batch, heads, tokens, d], v [batch, heads, tokens, e],
//  state [batch, heads, d, e], factors [batch, heads, tokens, d][, rates [batch, heads, tokens, 1]])
// For each token, the state's rows are multiplied by their factors, and k uᵀ is added. Without rates u is v, and with
// them it is rate * (v - stateᵀ k). Each sharer then reads stateᵀ q.
// Gives [batch, heads, rows, e]: the final state, what the tokens read, and if asked the state after each token.
struct LinearAttention {
  static constexpr std::string_view name = "LinearAttention";
  bool keeps_history = false;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const LinearAttention&) const = default;
};

}  // namespace sprat
