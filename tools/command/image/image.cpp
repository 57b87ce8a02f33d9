// Tells pictures from other files, and reads them.
#include "image/image.hpp"

#include "files.hpp"
#include "text.hpp"

namespace sprat::command {

bool is_image(const std::filesystem::path& file) { return has_extension(file, {".jpg", ".jpeg", ".jfif", ".png"}); }

Image read_image(const std::filesystem::path& file) {
  const File stream = open_file(file, "rb");
  try {
    return images::decode(stream.get(), images::Rendering::as_shown);
  } catch (const std::runtime_error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

}  // namespace sprat::command
