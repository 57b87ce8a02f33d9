// Pictures: their limits, their orientation, and the choice of a decoder.
#include "image/image.hpp"

#include <strings.h>

#include <algorithm>
#include <array>

#include "files.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

constexpr int64_t longest_side = 65535;
constexpr int64_t most_pixels = 250'000'000;

}  // namespace

bool is_within_limits(ImageSize size) {
  const auto [shorter, longer] = std::minmax(size.width, size.height);
  return shorter >= 1 && longer <= longest_side && shorter * longer <= most_pixels;
}

std::string image_limits() { return text("1 to {} pixels a side and at most {} in all", longest_side, most_pixels); }

Image::Image(ImageSize size) : size_(size), y_step_(3 * size.width) {
  if (!is_within_limits(size)) fail("the image is {}x{}; expected {}", size.width, size.height, image_limits());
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

bool is_image(const std::filesystem::path& file) {
  const std::string extension = file.extension();
  return std::ranges::any_of(std::array{".jpg", ".jpeg", ".jfif", ".png"},
                             [&](const char* known) { return strcasecmp(extension.c_str(), known) == 0; });
}

Image read_image(const std::filesystem::path& file) {
  const File stream = open_file(file, "rb");
  try {
    const int first_byte = std::ungetc(std::getc(stream.get()), stream.get());
    if (first_byte == 0xFF) return decode_jpeg(stream.get());
    if (first_byte == 0x89) return decode_png(stream.get());
    fail("not a JPEG or PNG image");
  } catch (const std::runtime_error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

}  // namespace sprat::command
