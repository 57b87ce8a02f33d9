// Views of a blocked image, and copies between its planes and a matrix of pixels.
#pragma once

#include "backends/cpu/copy.hpp"

namespace sprat::cpu {

// [batch, blocks, height, width]
inline View first_lanes(View blocked) {
  blocked.extents.pop_back();
  blocked.strides.pop_back();
  return blocked;
}

// A dense [..., height, width, lanes] as [planes, lanes, height, width], which lies channels last.
inline View planes_as_images(const View& dense) {
  const Extents plane(dense.extents.end() - 3, dense.extents.end());
  return dense.as(
      dense.reshaped({dense.count() / count_of(plane), plane[0], plane[1], plane[2]}).value().permuted({0, 3, 1, 2}));
}

// Some pixels of an image. In a row-major matrix, blocks follow one another.
struct Pixels {
  float* data;
  int64_t pixel_pitch;
  int64_t block_pitch;
};

inline void copy_channels(const Pixels& from, const Pixels& to, int64_t pixels, int64_t channels, int64_t lanes) {
  const auto copy = [&](int64_t block, int64_t from_step, int64_t to_step, int64_t columns) {
    copy_plane(
        {reinterpret_cast<std::byte*>(from.data + block * from.block_pitch), from.pixel_pitch, from_step,
         reinterpret_cast<std::byte*>(to.data + block * to.block_pitch), to.pixel_pitch, to_step, pixels, columns},
        sizeof(float));
  };
  if (lanes == 1) return copy(0, from.block_pitch, to.block_pitch, channels);
  for (int64_t block = 0; block * lanes < channels; ++block)
    copy(block, 1, 1, std::min(lanes, channels - block * lanes));
}

}  // namespace sprat::cpu
