// Pictures, read from JPEG and PNG files.
#pragma once

#include <filesystem>

#include "images/image.hpp"

namespace sprat::command {

using images::Image;
using images::image_limits;
using images::ImageSize;
using images::is_within_limits;

// Whether the extension is JPEG's or PNG's.
bool is_image(const std::filesystem::path& file);

// As a viewer shows it. Errors name the file.
Image read_image(const std::filesystem::path& file);

}  // namespace sprat::command
