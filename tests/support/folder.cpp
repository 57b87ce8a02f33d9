// Makes, fills and removes a test's folder.
#include "tests/support/folder.hpp"

#include <cstdlib>
#include <fstream>

namespace sprat::test {

Folder::Folder() {
  std::string name = std::filesystem::temp_directory_path() / "sprat-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

Folder::~Folder() { std::filesystem::remove_all(path_); }

std::filesystem::path Folder::write(const std::filesystem::path& name, std::string_view bytes) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

}  // namespace sprat::test
