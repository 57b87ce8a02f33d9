// ImageDecoder, for JPEG and PNG.
#include <absl/cleanup/cleanup.h>

#include <new>

#include "images/image.hpp"
#include "ops/lowering.hpp"

namespace sprat {
namespace {

enum class Pixels : uint8_t { rgb, bgr, grey };

int64_t channels_of(Pixels pixels) { return pixels == Pixels::grey ? 1 : 3; }

// ONNX lists these too, so they must not pass for damaged files.
void refuse_other_formats(std::string_view bytes) {
  using namespace std::string_view_literals;
  constexpr std::pair<std::string_view, std::string_view> marks[] = {{"BM", "BMP"},
                                                                     {"\0\0\0\x0CjP"sv, "JPEG 2000"},
                                                                     {"\xFF\x4F\xFF\x51", "JPEG 2000"},
                                                                     {"II*\0"sv, "TIFF"},
                                                                     {"MM\0*"sv, "TIFF"},
                                                                     {"RIFF", "WebP"},
                                                                     {"P1", "PNM"},
                                                                     {"P2", "PNM"},
                                                                     {"P3", "PNM"},
                                                                     {"P4", "PNM"},
                                                                     {"P5", "PNM"},
                                                                     {"P6", "PNM"}};
  for (const auto& [mark, format] : marks) {
    if (bytes.starts_with(mark)) fail(ErrorCode::unsupported, "{} images are not supported; JPEG and PNG are", format);
  }
}

// None if it is damaged or no image at all.
std::optional<images::Image> decode(const Tensor& encoded) {
  if (encoded.count() == 0) return std::nullopt;
  refuse_other_formats({encoded.data<char>(), encoded.byte_size()});
  std::FILE* stream = fmemopen(encoded.bytes(), encoded.byte_size(), "rb");
  if (stream == nullptr) throw std::bad_alloc();
  const absl::Cleanup close = [&] { std::fclose(stream); };
  try {
    return images::decode(stream, images::Rendering::as_stored);
  } catch (const images::Unreadable&) {
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    throw Error(ErrorCode::too_large, error.what());
  }
}

Tensor to_tensor(const images::Image& image, Pixels pixels) {
  const auto [width, height] = image.size();
  Tensor tensor(Element::u8, {height, width, channels_of(pixels)});
  const uint16_t* from = image.pixel(0, 0);
  auto* to = tensor.data<uint8_t>();
  for (int64_t i = 0; i < width * height; ++i, from += 3) {
    const int red = from[0] >> 8;
    const int green = from[1] >> 8;
    const int blue = from[2] >> 8;
    if (pixels == Pixels::grey) {
      *to++ = (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16;  // ITU-R BT.601 luma, in fixed point.
    } else {
      *to++ = pixels == Pixels::rgb ? red : blue;
      *to++ = green;
      *to++ = pixels == Pixels::rgb ? blue : red;
    }
  }
  return tensor;
}

Value lower_image_decoder(Arguments& call) {
  const auto pixels = call.choice<Pixels>("pixel_format", {"RGB", "BGR", "Grayscale"});
  const auto rule = [pixels](Facts inputs) {
    require(inputs[0].element == Element::u8 && inputs[0].rank() == 1, "the input must be a vector of uint8, not {}",
            inputs[0]);
    return Fact{Element::u8, {Dim::symbol(), Dim::symbol(), channels_of(pixels)}};
  };
  return emit_procedure("ImageDecoder", call.inputs(), rule, [pixels](Tensors inputs) {
    const std::optional<images::Image> image = decode(inputs[0]);
    return image ? to_tensor(*image, pixels) : Tensor(Element::u8, {0, 0, channels_of(pixels)});
  });
}

const Registered<Lowering> lowerings{{"ImageDecoder", 1, 1, Work::movement, lower_image_decoder}};

}  // namespace
}  // namespace sprat
