// An operator new that is not malloc's, as a service may have. Mixing the two ends the process.
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

struct alignas(std::max_align_t) Header {
  const Header* self;
};

}  // namespace

void* operator new(size_t bytes) {
  auto* header = static_cast<Header*>(std::malloc(sizeof(Header) + bytes));
  if (header == nullptr) throw std::bad_alloc();
  header->self = header;
  return header + 1;
}

void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  Header* header = static_cast<Header*>(memory) - 1;
  if (header->self != header) std::abort();
  std::free(header);
}

void operator delete(void* memory, size_t /*bytes*/) noexcept { operator delete(memory); }
