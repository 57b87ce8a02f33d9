// Decodes JPEG with libjpeg: grey, colour and CMYK.
#include <array>
#include <string_view>
#include <vector>

#include "images/image.hpp"

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

namespace sprat::images {
namespace {

// Each scan of a progressive file passes over the whole picture. Real files have about ten.
constexpr int most_scans = 100;

[[noreturn]] void throw_error(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  throw Unreadable(std::string("cannot read the JPEG image: ") + message.data());
}

// libjpeg only warns of lost pixels, and makes some up. Warnings that cost no pixel are common in sound photos.
void throw_if_damaged(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  const bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                           code == JWRN_NOT_SEQUENTIAL;
  if (level < 0 && !is_harmless) throw_error(decoder);
}

void limit_scans(j_common_ptr decoder) {
  if (reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number > most_scans) {
    throw std::runtime_error("the JPEG image has more than " + std::to_string(most_scans) + " scans");
  }
}

struct Decoder : jpeg_decompress_struct {
  Decoder() : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = throw_error;
    errors.emit_message = throw_if_damaged;
    jpeg_create_decompress(this);
    progress = &monitor;
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(this); }

  jpeg_error_mgr errors{};
  jpeg_progress_mgr monitor{.progress_monitor = limit_scans};
};

// EXIF is laid out as a TIFF file: a byte order, then the offset of a directory of 12-byte entries.
int orientation_in(std::string_view tiff) {
  constexpr size_t orientation_tag = 0x0112;
  const auto number = [&](size_t offset, size_t width) {
    size_t value = 0;
    if (offset + width > tiff.size()) return value;
    for (size_t i = 0; i < width; ++i) {
      value = (value << 8) | static_cast<uint8_t>(tiff[offset + (tiff[0] == 'M' ? i : width - 1 - i)]);
    }
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + (12 * i);
    if (number(entry, 2) == orientation_tag) return static_cast<int>(number(entry + 8, 2));
  }
  return 1;
}

int orientation_of(const Decoder& decoder) {
  constexpr std::string_view exif("Exif\0\0", 6);
  for (const jpeg_marker_struct* marker = decoder.marker_list; marker; marker = marker->next) {
    const std::string_view bytes(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (bytes.starts_with(exif)) return orientation_in(bytes.substr(exif.size()));
  }
  return 1;
}

// CMYK files store how much light each ink lets through, as Adobe's programs do.
void widen_row(const std::vector<JSAMPLE>& row, int components, uint16_t* rgb) {
  for (size_t at = 0; at < row.size(); at += components) {
    const int unblackened = components == 4 ? row[at + 3] : 255;
    for (int channel = 0; channel < 3; ++channel) *rgb++ = row[at + channel] * unblackened * 257 / 255;
  }
}

}  // namespace

Image decode_jpeg(std::FILE* file, Rendering rendering) {
  Decoder decoder;
  jpeg_stdio_src(&decoder, file);
  jpeg_save_markers(&decoder, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&decoder, TRUE);
  Image image({decoder.image_width, decoder.image_height});
  if (decoder.out_color_space != JCS_CMYK) decoder.out_color_space = JCS_RGB;

  jpeg_start_decompress(&decoder);
  std::vector<JSAMPLE> row(size_t{decoder.output_width} * decoder.output_components);
  for (int64_t y = 0; y < image.size().height; ++y) {
    JSAMPROW destination = row.data();
    jpeg_read_scanlines(&decoder, &destination, 1);
    widen_row(row, decoder.output_components, image.pixel(0, y));
  }
  if (rendering == Rendering::as_shown) image.orient(orientation_of(decoder));
  return image;
}

}  // namespace sprat::images
