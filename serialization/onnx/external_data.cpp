// Keeps a model from reading, as its weights, files that did not come with it.
#include "serialization/onnx/external_data.hpp"

#include <algorithm>

namespace sprat {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::canonical(path, error);
  if (error) fail(ErrorCode::io, "cannot open the file, which must be beside the model: {}", error.message());
  return target;
}

bool is_below(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

fs::path confined(const fs::path& model, const fs::path& location) {
  const fs::path folder = resolved(model.has_parent_path() ? model.parent_path() : ".");
  fs::path target = resolved(folder / location);
  // In Hugging Face's cache, the model and its data are both links into one folder of blobs.
  require(is_below(target, folder) || target.parent_path() == resolved(model).parent_path(),
          "a symbolic link leads to {}, but external data is read only from the model's folder", target.native());
  return target;
}

}  // namespace

const Mapping& ExternalData::open(const std::string& location) {
  if (model_.empty()) fail(ErrorCode::unsupported, "a model with external data must be loaded from its file");
  require(!location.empty() && location.find('\0') == std::string::npos, "the location is not a file name");
  const fs::path path = location;
  require(path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end(),
          "external data is read only from the model's folder, so its path must be relative and free of '..'");
  Mapping& mapping = mappings_[path.lexically_normal()];
  if (!mapping.data) mapping = map_file(confined(model_, path));
  return mapping;
}

}  // namespace sprat
