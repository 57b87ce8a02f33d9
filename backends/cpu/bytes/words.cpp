#include "backends/cpu/bytes/words.hpp"

#include <cstring>

#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

template <class Step>
void interleave(const std::array<const uint8_t*, word_bytes>& channels, Step from_step, uint32_t* __restrict words,
                Step to_step, int64_t count) {
  const auto [a, b, c, d] = channels;
  for (int64_t x = 0; x < count; ++x) {
    const int64_t at = x * from_step;
    words[x * to_step] = a[at] | b[at] << 8U | c[at] << 16U | static_cast<uint32_t>(d[at]) << 24U;
  }
}

// Each output pixel of `image` is one of the copy, and its window's one tap is the pixel that it copies, or a pad.
class Copier {
 public:
  Copier(const View& bytes, int64_t groups, const Window& window, const View& words, const View& zero)
      : bytes_(bytes), words_(words), zero_(zero), image_(bytes, window, words.extents), groups_(groups) {}

  int64_t lines() const { return image_.batch * image_.deep.output * image_.down.output; }

  void copy_line(int64_t line) const {
    const auto& [batch, channels, image_pitch, deep, down, across] = image_;
    const int64_t pitch = words_.extents[1];
    uint32_t* target = words_.data<uint32_t>() + line * across.output * pitch;
    if (zero_.buffer != nullptr) std::memset(target, level_in(zero_), across.output * pitch * word_bytes);
    const int64_t y = line % down.output - down.pad;
    const int64_t z = line / down.output % deep.output - deep.pad;
    if (y < 0 || y >= down.input || z < 0 || z >= deep.input) return;

    const uint8_t* source =
        bytes_.data<uint8_t>() + line / down.output / deep.output * image_pitch + z * deep.pitch + y * down.pitch;
    const int64_t own_channels = channels / groups_;
    target += across.pad * pitch;
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t first = 0; first < own_channels; first += word_bytes, ++target) {
        std::array<const uint8_t*, word_bytes> starts{};
        for (int64_t i = 0; i < word_bytes; ++i) {
          starts[i] = source + (group * own_channels + std::min(first + i, own_channels - 1)) * bytes_.strides[1];
        }
        if (across.pitch == 1 && pitch == 1) {  // As for a photo, and then the compiler uses vectors.
          interleave(starts, std::integral_constant<int64_t, 1>(), target, {}, across.input);
        } else {
          interleave(starts, across.pitch, target, pitch, across.input);
        }
      }
    }
  }

 private:
  View bytes_;
  View words_;
  View zero_;  // With no buffer if there are no pads.
  WindowedImage image_;
  int64_t groups_;
};

View copied(Binder& binder, const View& bytes, int64_t groups, const Extents& before, const Extents& after,
            const View& zero) {
  Extents extents = bytes.extents;
  extents[1] = groups * divide_up(extents[1] / groups, word_bytes);
  for (int axis = 0; axis < before.rank(); ++axis) extents[2 + axis] += before[axis] + after[axis];
  const View words = binder.temporary(Element::f32, extents, channels_last(bytes.rank()));
  const Extents ones(before.rank(), 1);
  const Copier copier(bytes, groups, {ones, ones, ones, before, after}, words, zero);
  binder.add({.kernel = "words",
              .run =
                  [=](const Workspace& workspace) {
                    const double cycles = 0.5 * static_cast<double>(words.count());
                    parallel(workspace.executor, cycles, copier.lines(), [&](Interval lines, int) {
                      for (int64_t line = lines.begin; line < lines.end; ++line) copier.copy_line(line);
                    });
                  },
              .precision = "int8"});
  return words;
}

}  // namespace

View as_words(Binder& binder, const View& bytes, int64_t groups) {
  bool is_aligned = bytes.strides[1] == 1 && bytes.extents[1] / groups % word_bytes == 0;
  View words{bytes, Element::f32, bytes.buffer};
  const auto count_words = [&](int64_t& count) {
    is_aligned &= count % word_bytes == 0;
    count /= word_bytes;
  };
  count_words(words.offset);
  count_words(words.extents[1]);
  for (int axis = 0; axis < bytes.rank(); ++axis) {
    if (axis != 1 && bytes.extents[axis] > 1) count_words(words.strides[axis]);
  }
  const Extents no_pads(bytes.rank() - 2, 0);
  return is_aligned ? words : copied(binder, bytes, groups, no_pads, no_pads, {});
}

View as_padded_words(Binder& binder, const View& bytes, const Window& window, const View& zero) {
  return copied(binder, bytes, 1, window.pads_before, window.pads_after, zero);
}

}  // namespace sprat::cpu
