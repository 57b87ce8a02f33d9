// Tells pictures from other files, and reads them.
#include "image/image.hpp"

#include <strings.h>

#include <algorithm>
#include <array>

#include "files.hpp"
#include "text.hpp"

namespace sprat::command {

bool is_image(const std::filesystem::path& file) {
  const std::string extension = file.extension();
  return std::ranges::any_of(std::array{".jpg", ".jpeg", ".jfif", ".png"},
                             [&](const char* known) { return strcasecmp(extension.c_str(), known) == 0; });
}

Image read_image(const std::filesystem::path& file) {
  const File stream = open_file(file, "rb");
  try {
    return images::decode(stream.get(), images::Rendering::as_shown);
  } catch (const std::runtime_error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

}  // namespace sprat::command
