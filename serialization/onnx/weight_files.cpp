#include "serialization/onnx/weight_files.hpp"

#include "serialization/onnx/file.hpp"

namespace sprat {

std::set<std::filesystem::path> weight_files_of(const std::filesystem::path& model) try {
  const OnnxFile file(model);
  std::set<std::filesystem::path> files;
  for (const proto::Tensor& initializer : file.model().graph().initializer()) {
    for (const proto::Entry& entry : initializer.external_data()) {
      if (entry.key() == "location") files.insert(model.parent_path() / entry.value());
    }
  }
  return files;
} catch (const Error&) {
  return {};
}

}  // namespace sprat
