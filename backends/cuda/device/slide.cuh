// The taps of one window along one axis.
#pragma once

#include "backends/cuda/device/common.cuh"
#include "backends/cuda/device/slide.hpp"

namespace sprat::cuda {

// How many taps of the window of output `at` lie below the input position `limit`.
SPRAT_DEVICE int taps_below(const Slide& slide, int at, int limit) {
  const int room = limit - (at * slide.stride - slide.pad_before);
  const int taps = room > 0 ? divide(room - 1, slide.dilation).quotient + 1 : 0;
  return taps < slide.taps ? taps : slide.taps;
}

struct Tap {
  int number;
  bool inside;
  int offset;  // In the input, if it is inside.
};

SPRAT_DEVICE Tap tap_at(const Slide& slide, int at, int number) {
  const int position = at * slide.stride - slide.pad_before + number * slide.dilation.value;
  const bool inside = static_cast<unsigned>(position) < static_cast<unsigned>(slide.size);
  return {number, inside, inside ? position * slide.pitch : 0};
}

// If the number of taps is given, it visits all, in straight code whose loads overlap. With 0, only those inside.
template <int Taps, class Visit>
SPRAT_DEVICE void for_each_tap(const Slide& slide, int at, Visit visit) {
  if constexpr (Taps > 0) {
    SPRAT_UNROLL for (int tap = 0; tap < Taps; ++tap) visit(tap_at(slide, at, tap));
  } else {
    const int end = taps_below(slide, at, slide.size);
    for (int tap = taps_below(slide, at, 0); tap < end; ++tap) visit(Tap{tap, true, tap_at(slide, at, tap).offset});
  }
}

}  // namespace sprat::cuda
