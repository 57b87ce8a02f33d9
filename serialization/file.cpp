// The system calls behind reading and writing files.
#include "serialization/file.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "ops/core/memory.hpp"

namespace sprat {
namespace {

// Throws with the reason that the last system call gave.
void check_call(bool succeeded, std::string_view action) {
  if (!succeeded) fail(ErrorCode::io, "cannot {} the file: {}", action, std::generic_category().message(errno));
}

// `load` gets the descriptor and the size of a regular file, unless that is empty.
Mapping with_open_file(const std::filesystem::path& file, Mapping (*load)(int descriptor, size_t size)) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  check_call(descriptor >= 0, "open");
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat status{};
  check_call(fstat(descriptor, &status) == 0, "read");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "this is a folder, but a file is expected");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "this is a pipe or a device, but a regular file is expected");
  return status.st_size == 0 ? Mapping{} : load(descriptor, status.st_size);
}

}  // namespace

std::shared_ptr<std::byte> Mapping::share(std::string_view part) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(data.get());
  if (offset >= size || part.size() > size - offset) return nullptr;
  return {data, data.get() + offset};
}

Mapping map_file(const std::filesystem::path& file) {
  return with_open_file(file, [](int descriptor, size_t size) -> Mapping {
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    check_call(start != MAP_FAILED, "map");
    return {{static_cast<std::byte*>(start), [size](std::byte* mapped) { munmap(mapped, size); }}, size};
  });
}

Mapping read_file(const std::filesystem::path& file) {
  return with_open_file(file, [](int descriptor, size_t size) {
    Mapping copy{allocate(size)};
    while (copy.size < size) {
      const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, copy.data.get() + copy.size, size - copy.size));
      check_call(count >= 0, "read");
      if (count == 0) break;
      copy.size += count;
    }
    return copy;
  });
}

void refuse_placeholder(std::string_view bytes) {
  require(!bytes.empty(), "the file is empty");
  require(!bytes.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
}

void write_file(const std::filesystem::path& file, std::span<const std::string_view> pieces, Durability durability) {
  // The rename would put a file in the place of /dev/null.
  if (std::error_code missing; is_other(std::filesystem::status(file, missing))) {
    fail(ErrorCode::io, "this is a pipe or a device, but a regular file is expected");
  }
  const std::filesystem::path temporary = file.parent_path() / text(".sprat-{:08x}.tmp", std::random_device()());
  // The system caches a file in pieces as large as the writes, and can map whole huge pages as such.
  const std::shared_ptr<std::byte> buffer = durability == Durability::on_disk ? allocate(huge_page) : nullptr;
  std::unique_ptr<FILE, int (*)(FILE*)> stream(std::fopen(temporary.c_str(), "wbxe"), std::fclose);
  check_call(stream != nullptr, "create");
  if (buffer) std::setvbuf(stream.get(), reinterpret_cast<char*>(buffer.get()), _IOFBF, huge_page);
  absl::Cleanup remover = [&] { unlink(temporary.c_str()); };
  for (const std::string_view piece : pieces) {
    check_call(piece.empty() || std::fwrite(piece.data(), piece.size(), 1, stream.get()) == 1, "write");
  }
  if (durability == Durability::on_disk) {
    check_call(std::fflush(stream.get()) == 0 && fsync(fileno(stream.get())) == 0, "write");
  }
  check_call(std::fclose(stream.release()) == 0, "write");
  check_call(std::rename(temporary.c_str(), file.c_str()) == 0, "write");
  std::move(remover).Cancel();
}

}  // namespace sprat
