// Pictures, decoded from JPEG and PNG files.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>

namespace sprat::images {

// The file is damaged, or of another format.
struct Unreadable : std::runtime_error {
  using runtime_error::runtime_error;
};

struct ImageSize {
  int64_t width = 0;
  int64_t height = 0;
};

bool is_within_limits(ImageSize size);
std::string image_limits();  // For messages.

// Red, green and blue, of 16 bits each.
class Image {
 public:
  static constexpr int white = 65535;

  // Uninitialized, so that a damaged file that claims a large size costs little. Throws if beyond the limits.
  explicit Image(ImageSize size);

  ImageSize size() const { return size_; }
  // Until `orient` is called, the pixels of a row follow one another.
  uint16_t* pixel(int64_t x, int64_t y) const { return &samples_[origin_ + (x * x_step_) + (y * y_step_)]; }

  // Turns the picture upright, given EXIF's orientation from 1 to 8. No pixel moves in memory.
  void orient(int orientation);

 private:
  ImageSize size_;
  std::unique_ptr<uint16_t[]> samples_;  // NOLINT(modernize-avoid-c-arrays)
  int64_t origin_ = 0;
  int64_t x_step_ = 3;
  int64_t y_step_ = 0;
};

enum class Rendering : uint8_t {
  as_stored,  // Transparency and EXIF's orientation are ignored.
  as_shown,   // What is transparent is laid over white, and the picture is turned upright.
};

// The contents tell the format, since pictures are often misnamed. Throws Unreadable, or a std::runtime_error if the
// picture is beyond the limits.
Image decode(std::FILE* file, Rendering rendering);

Image decode_jpeg(std::FILE* file, Rendering rendering);
Image decode_png(std::FILE* file, Rendering rendering);

}  // namespace sprat::images
