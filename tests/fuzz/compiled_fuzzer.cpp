// .sprat files whose lengths and checksums are right, as they would be in one that was made to do harm.
#include <array>
#include <cstring>
#include <string>

#include "serialization/compiled/layout.hpp"
#include "tests/fuzz/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sprat::compiled;  // NOLINT(google-build-using-namespace)
  std::string file(data, data + size);
  Header header{};
  if (size >= sizeof header) std::memcpy(&header, data, sizeof header);
  if (size >= header.index_end()) {
    const std::string_view bytes = file;
    header.file_bytes = size;
    header.weights_checksum = checksum_of(std::array{bytes.substr(header.index_end())});
    header.checksum = checksum_of(header, bytes.substr(sizeof header, header.index_bytes));
    std::memcpy(file.data(), &header, sizeof header);
  }
  sprat::fuzz::exercise(std::as_bytes(std::span(file)));
  return 0;
}
