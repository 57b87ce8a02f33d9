// What can be asked of the real module on any machine, with a GPU or without.
#include <dlfcn.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>

#include "backends/cuda/gpu.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("The real module loads without a driver, and says what is missing", "[libraries]") {
  const auto path = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/libsprat_cuda.so";
  if (!std::filesystem::exists(path)) SKIP("the CUDA module is not built");
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(module != nullptr);
  const auto entry = reinterpret_cast<decltype(&sprat_cuda_table)>(dlsym(module, "sprat_cuda_table"));
  REQUIRE(entry != nullptr);
  CHECK(entry()->version == cuda::module::Table::this_version);
  CHECK_THROWS_WITH(cuda::Gpu(*entry(), 1000), ContainsSubstring("no NVIDIA driver is installed") ||
                                                   ContainsSubstring("the NVIDIA driver finds no GPU") ||
                                                   ContainsSubstring("there is no GPU number 1000"));
}

}  // namespace
}  // namespace sprat::test
