// Reading files by mapping them, and writing them whole or not at all. Errors leave naming the file to the caller.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "ops/core/error.hpp"

namespace sprat {

// A read-only file in memory. It stays mapped while any copy of `data` lives.
struct Mapping {
  std::shared_ptr<std::byte> data;
  size_t size = 0;

  std::string_view view() const { return {reinterpret_cast<const char*>(data.get()), size}; }
  // Null unless `part` lies in this mapping.
  std::shared_ptr<std::byte> share(std::string_view part) const;
};

Mapping map_file(const std::filesystem::path& file);
// A copy, which nothing that happens to the file can touch.
Mapping read_file(const std::filesystem::path& file);

// Throws if these bytes only hold the place of the real ones: there are none, or they are a Git LFS pointer.
void refuse_placeholder(std::string_view bytes);

// With `on_disk`, not even a loss of power can leave a part of the file under its name.
enum class Durability : uint8_t { cached, on_disk };

// A file that is written in full, but does not have its name yet. Until then nothing is left of it, even if the process
// is killed, unless the file system lacks files without a name.
class PendingFile {
 public:
  PendingFile(std::filesystem::path file, std::span<const std::string_view> pieces,
              Durability durability = Durability::cached);

  // Takes the place of any file of that name.
  void publish() &&;

 private:
  struct Temporary {
    ~Temporary();

    std::filesystem::path name;
    bool exists = false;
  };

  int create();

  std::filesystem::path file_;
  Temporary temporary_;
  std::shared_ptr<std::byte> buffer_;
  std::unique_ptr<FILE, int (*)(FILE*)> stream_{nullptr, std::fclose};
};

void write_file(const std::filesystem::path& file, std::span<const std::string_view> pieces,
                Durability durability = Durability::cached);

}  // namespace sprat
