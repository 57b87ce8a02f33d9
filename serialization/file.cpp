// The system calls behind reading and writing files.
#include "serialization/file.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "ops/core/memory.hpp"

namespace sprat {
namespace {

constexpr const char* descriptors = "/proc/self/fd";

// Throws with the reason that the last system call gave.
void check_call(bool succeeded, std::string_view action) {
  if (!succeeded) fail(ErrorCode::io, "cannot {} the file: {}", action, std::generic_category().message(errno));
}

void require_regular(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "this is a folder, but a file is expected");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "this is a pipe or a device, but a regular file is expected");
}

// `load` gets the descriptor and the size of a regular file, unless that is empty.
Mapping with_open_file(const std::filesystem::path& file, Mapping (*load)(int descriptor, size_t size)) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  check_call(descriptor >= 0, "open");
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat status{};
  check_call(fstat(descriptor, &status) == 0, "read");
  require_regular(status);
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
    std::shared_ptr<std::byte> pages = map_pages(descriptor, size);
    check_call(pages != nullptr, "map");
    return {std::move(pages), size};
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

PendingFile::Temporary::~Temporary() {
  if (exists) unlink(name.c_str());
}

PendingFile::PendingFile(std::filesystem::path file, std::span<const std::string_view> pieces, Durability durability)
    : file_(std::move(file)), temporary_{file_.parent_path() / text(".sprat-{:08x}.tmp", std::random_device()())} {
  // The rename would put a file in the place of /dev/null.
  if (struct stat old{}; stat(file_.c_str(), &old) == 0) {
    if (S_ISDIR(old.st_mode)) fail(ErrorCode::io, "cannot write the file: a folder has its name");
    require_regular(old);
  }
  // The system caches a file in pieces as large as the writes, and can map whole huge pages as such.
  if (durability == Durability::on_disk) buffer_ = allocate(huge_page);
  const int descriptor = create();
  stream_.reset(fdopen(descriptor, "wb"));
  if (!stream_) close(descriptor);
  check_call(stream_ != nullptr, "create");
  if (buffer_) std::setvbuf(stream_.get(), reinterpret_cast<char*>(buffer_.get()), _IOFBF, huge_page);
  for (const std::string_view piece : pieces) {
    check_call(piece.empty() || std::fwrite(piece.data(), piece.size(), 1, stream_.get()) == 1, "write");
  }
  check_call(std::fflush(stream_.get()) == 0, "write");
  if (durability == Durability::on_disk) check_call(fsync(descriptor) == 0, "write");
}

// Network file systems have no files without a name, and only /proc lets a process name one.
int PendingFile::create() {
  constexpr int flags = O_WRONLY | O_CLOEXEC;
  constexpr mode_t permissions = 0666;
  if (access(descriptors, X_OK) == 0) {
    const int nameless = open((file_.parent_path() / ".").c_str(), flags | O_TMPFILE, permissions);
    if (nameless >= 0) return nameless;
  }
  const int named = open(temporary_.name.c_str(), flags | O_CREAT | O_EXCL, permissions);
  check_call(named >= 0, "create");
  temporary_.exists = true;
  return named;
}

// A link cannot replace a file, so even one without a name has the temporary name for a moment.
void PendingFile::publish() && {
  const char* temporary = temporary_.name.c_str();
  if (!temporary_.exists) {
    const std::string nameless = text("{}/{}", descriptors, fileno(stream_.get()));
    check_call(linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) == 0, "create");
    temporary_.exists = true;
  }
  check_call(std::fclose(stream_.release()) == 0 && std::rename(temporary, file_.c_str()) == 0, "write");
  temporary_.exists = false;
}

void write_file(const std::filesystem::path& file, std::span<const std::string_view> pieces, Durability durability) {
  PendingFile(file, pieces, durability).publish();
}

}  // namespace sprat
