// Pictures: their limits, their orientation, and the choice of a decoder.
#include "images/image.hpp"

#include <algorithm>

namespace sprat::images {
namespace {

constexpr int64_t longest_side = 65535;
constexpr int64_t most_pixels = 250'000'000;

}  // namespace

bool is_within_limits(ImageSize size) {
  const auto [shorter, longer] = std::minmax(size.width, size.height);
  return shorter >= 1 && longer <= longest_side && shorter * longer <= most_pixels;
}

std::string image_limits() {
  return "1 to " + std::to_string(longest_side) + " pixels a side and at most " + std::to_string(most_pixels) +
         " in all";
}

Image::Image(ImageSize size) : size_(size), y_step_(3 * size.width) {
  if (!is_within_limits(size)) {
    throw std::runtime_error("the image is " + std::to_string(size.width) + "x" + std::to_string(size.height) +
                             "; expected " + image_limits());
  }
  samples_.reset(new uint16_t[y_step_ * size.height]);  // NOLINT(modernize-make-unique): that would clear it.
}

void Image::orient(int orientation) {
  if (orientation < 1 || orientation > 8) return;
  if (orientation >= 5) {
    std::swap(size_.width, size_.height);
    std::swap(x_step_, y_step_);
  }
  const auto mirror = [this](int64_t& step, int64_t length) {
    origin_ += step * (length - 1);
    step = -step;
  };
  const int corner = (orientation - 1) % 4;  // Where the first stored pixel belongs, clockwise from the top left.
  if (corner == 1 || corner == 2) mirror(x_step_, size_.width);
  if (corner == 2 || corner == 3) mirror(y_step_, size_.height);
}

Image decode(std::FILE* file, Rendering rendering) {
  const int first_byte = std::ungetc(std::getc(file), file);
  if (first_byte == 0xFF) return decode_jpeg(file, rendering);
  if (first_byte == 0x89) return decode_png(file, rendering);
  throw Unreadable("not a JPEG or PNG image");
}

}  // namespace sprat::images
