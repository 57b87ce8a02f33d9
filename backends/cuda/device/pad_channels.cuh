// Converts an image, puts its channels last and pads them with zeros to a multiple of N, all in one pass.
#pragma once

#include "backends/cuda/device/pad_channels.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

template <class From, class To, int N>
SPRAT_DEVICE void pad_channels(const PadChannelsArguments& arguments) {
  if (thread_number() >= arguments.vectors) return;
  const auto [pixel, vector] = divide(thread_number(), arguments.vectors_a_pixel);
  const From* source = static_cast<const From*>(arguments.source) + offsets_at(arguments.pixels, pixel).of[0];
  float values[N];
  SPRAT_UNROLL for (int i = 0; i < N; ++i) {
    const int channel = vector * N + i;
    values[i] = channel < arguments.channels ? load(source + channel * arguments.step) : 0;
  }
  store(static_cast<To*>(arguments.target) + thread_number() * N, values);
}

}  // namespace sprat::cuda
