// A folder for the files of one test.
#pragma once

#include <filesystem>
#include <string_view>

namespace sprat::test {

// A new, empty folder, which is removed with this.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace sprat::test
