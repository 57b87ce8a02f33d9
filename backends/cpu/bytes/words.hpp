// An image of bytes as words of four channels each, so that the drivers for floats can find its pixels.
#pragma once

#include "backends/cpu/image.hpp"

namespace sprat::cpu {

constexpr int64_t word_bytes = sizeof(float);

// A float32 that holds the value of a byte. Only a running task may ask.
inline uint8_t level_in(const View& zero) {
  return static_cast<uint8_t>(std::min(std::max(0.0F, *zero.data()), 255.0F));
}

// `bytes` is [batch, channels, spatial axes...]. The result has words in place of channels, and those last in memory.
// Each group begins a word, and the spare bytes of its last have any values. It is a copy if it must be.
View as_words(Binder& binder, const View& bytes, int64_t groups = 1);

// The same, but always a dense copy, with the window's pads written out as `zero`.
View as_padded_words(Binder& binder, const View& bytes, const Window& window, const View& zero);

}  // namespace sprat::cpu
