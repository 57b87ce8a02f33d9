// Asks the libraries for their versions.
#include "backends/cuda/module/versions.hpp"

#include <cublasLt.h>
#include <cudnn.h>

#include "ops/core/error.hpp"

namespace sprat::cuda::module {
namespace {

std::string dotted(size_t version) { return text("{}.{}.{}", version / 10000, version / 100 % 100, version % 100); }

}  // namespace

std::string library_versions() {
  return text("cuDNN {}, cuBLASLt {}", dotted(cudnnGetVersion()), dotted(cublasLtGetVersion()));
}

}  // namespace sprat::cuda::module
