// .npy files.
#include "serialization/tensors/npy.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  sprat::parse_npy({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const sprat::Error&) {
  return 0;
}
