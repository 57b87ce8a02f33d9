// Reading files, and writing them whole or not at all.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sprat::command {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// Throws, naming the file and the system's reason.
File open_file(const std::filesystem::path& path, const char* mode);

// Throws if the file has more than `most` bytes.
std::string read_file(const std::filesystem::path& path, size_t most);

void write_file(const std::filesystem::path& path, std::string_view contents);
// Tells the user its name and size.
void print_written(const std::filesystem::path& path);

// A hidden folder in which files are written before they all move to their destination. Unmoved files vanish with it.
class Staging {
 public:
  // Creates `destination` if it is missing.
  explicit Staging(std::filesystem::path destination);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  // Has `write` make a file for the destination, at the path that it is given. An error names the file as it would be.
  void add(const std::filesystem::path& name, const std::function<void(const std::filesystem::path&)>& write) const;
  void publish() const;

 private:
  std::filesystem::path destination_;
  std::filesystem::path folder_;
};

// Tells a file or folder from all others, by whichever path or link it is reached. None if there is no such file.
using FileId = std::pair<dev_t, ino_t>;
std::optional<FileId> id_of(const std::filesystem::path& path);

// In upper or lower case.
bool has_extension(const std::filesystem::path& file, std::initializer_list<const char*> extensions);

// Only letters, digits, '.', '-' and '_', and short enough for any file system.
std::string safe_file_name(std::string_view name);

}  // namespace sprat::command
