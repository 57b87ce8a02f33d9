// Reading files, and writing them whole or not at all.
#include "files.hpp"

#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "text.hpp"

namespace sprat::command {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_on(const fs::path& path, int code = errno) {
  fail("{}: {}", path.string(), std::strerror(code));
}

}  // namespace

File open_file(const fs::path& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) fail_on(path);
  return file;
}

std::string read_file(const fs::path& path, size_t most) {
  const File file = open_file(path, "rb");
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    contents.append(block.data(), count);
    if (contents.size() > most) fail("{}: larger than the limit of {} bytes", path.string(), most);
  }
  if (std::ferror(file.get()) != 0) fail_on(path);
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  if (fs::exists(path) && !fs::is_regular_file(path)) fail("{}: not a regular file", path.string());
  const Staging staging(fs::absolute(path).parent_path());
  staging.add(path.filename(), [&](const fs::path& staged) {
    File file = open_file(staged, "wb");
    const bool whole = std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size();
    if (!whole || std::fclose(file.release()) != 0) fail_on(staged);
  });
  staging.publish();
}

void print_written(const fs::path& path) { print(text("Wrote {}, {}", path.native(), in_units(fs::file_size(path)))); }

Staging::Staging(fs::path destination) : destination_(std::move(destination)) {
  std::error_code error;
  fs::create_directories(destination_, error);
  if (error) fail_on(destination_, error.value());
  std::string pattern = destination_ / ".sprat-XXXXXX";
  if (!mkdtemp(pattern.data())) fail_on(destination_);
  folder_ = pattern;
}

Staging::~Staging() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Staging::add(const fs::path& name, const std::function<void(const fs::path&)>& write) const {
  const std::string staged = folder_ / name;
  try {
    write(staged);
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    if (!message.starts_with(staged)) throw;
    fail("{}{}", (destination_ / name).string(), message.substr(staged.size()));
  }
}

void Staging::publish() const {
  const std::vector<fs::path> files(fs::directory_iterator(folder_), {});
  for (const fs::path& file : files) {
    const fs::path target = destination_ / file.filename();
    if (std::rename(file.c_str(), target.c_str()) != 0) fail_on(target);
  }
}

std::optional<FileId> id_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

bool has_extension(const fs::path& file, std::initializer_list<const char*> extensions) {
  const std::string own = file.extension();
  return std::ranges::any_of(extensions, [&](const char* each) { return strcasecmp(own.c_str(), each) == 0; });
}

std::string safe_file_name(std::string_view name) {
  constexpr size_t longest = 100;
  const auto is_unsafe = [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; };
  std::string safe(name.substr(0, longest));
  std::ranges::replace_if(safe, is_unsafe, '_');
  return safe;
}

}  // namespace sprat::command
