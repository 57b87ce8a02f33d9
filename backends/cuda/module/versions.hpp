// The versions of NVIDIA's libraries that were loaded, which may differ from those that the module was built with.
#pragma once

#include <string>

namespace sprat::cuda::module {

// "cuDNN 9.19.0, cuBLASLt 13.1.0"
std::string library_versions();

}  // namespace sprat::cuda::module
