// Decodes PNG with libpng: grey, palette and colour, of any depth, with or without transparency.
#include <png.h>

#include <bit>
#include <new>
#include <vector>

#include "images/image.hpp"

namespace sprat::images {
namespace {

[[noreturn]] void throw_error(png_structp /*png*/, png_const_charp message) {
  throw Unreadable(std::string("cannot read the PNG image: ") + message);
}

// Warnings concern chunks that hold no pixels.
void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

struct Decoder {
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_error, ignore_warning);
  png_infop info = png_create_info_struct(png);
};

void ask_for_rgb16(png_structp png, Rendering rendering) {
  const png_color_16 white{0, Image::white, Image::white, Image::white, Image::white};
  png_set_expand_16(png);
  png_set_gray_to_rgb(png);
  if (rendering == Rendering::as_shown) {
    png_set_background(png, &white, PNG_BACKGROUND_GAMMA_SCREEN, 0, 1);
  } else {
    png_set_strip_alpha(png);
  }
  if (std::endian::native == std::endian::little) png_set_swap(png);
}

}  // namespace

Image decode_png(std::FILE* file, Rendering rendering) {
  const Decoder decoder;
  if (!decoder.info) throw std::bad_alloc();
  png_init_io(decoder.png, file);
  // Skips every chunk that the pixels do not need, so that samples are taken as stored, whatever their gamma.
  png_set_keep_unknown_chunks(decoder.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(decoder.png, decoder.info);
  Image image({png_get_image_width(decoder.png, decoder.info), png_get_image_height(decoder.png, decoder.info)});
  ask_for_rgb16(decoder.png, rendering);

  std::vector<png_bytep> rows(image.size().height);
  for (int64_t y = 0; y < image.size().height; ++y) rows[y] = reinterpret_cast<png_bytep>(image.pixel(0, y));
  png_read_image(decoder.png, rows.data());
  return image;
}

}  // namespace sprat::images
