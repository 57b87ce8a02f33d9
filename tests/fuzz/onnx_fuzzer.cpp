// ONNX files, from the import to the run.
#include <cstdint>

#include "tests/fuzz/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sprat::fuzz::exercise(std::as_bytes(std::span(data, size)));
  return 0;
}
