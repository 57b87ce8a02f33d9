#include "tests/cuda/bench.hpp"

#include <dlfcn.h>

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "backends/cuda/command.hpp"

namespace sprat::test {
namespace {

const cuda::module::Table& table() {
  require_gpu();
  return cuda::load_module();
}

simulator::Control* find_control() {
  table();
  void* module = dlopen(std::getenv("SPRAT_CUDA_MODULE"), RTLD_NOW | RTLD_NOLOAD);
  auto* entry = reinterpret_cast<decltype(&sprat_cuda_control)>(dlsym(module, "sprat_cuda_control"));
  if (entry == nullptr) SKIP("this needs the simulated device");
  return entry();
}

}  // namespace

Bench::Bench() : gpu(table(), 0) {}

Tensor Bench::upload(const Tensor& tensor) {
  Tensor copy(tensor.element(), tensor.extents(), gpu.allocate(tensor.byte_size()), Place::gpu);
  stream.upload(copy.bytes(), {tensor.bytes(), tensor.byte_size()});
  stream.wait();
  return copy;
}

Tensor Bench::download(const Tensor& tensor) {
  Tensor copy(tensor.element(), tensor.extents());
  stream.download({copy.bytes(), copy.byte_size()}, tensor.bytes());
  stream.wait();
  return copy;
}

void Bench::launch(std::string_view statements, const cuda::module::Grid& grid, const Tensor& in, const Tensor& out) {
  const std::string declarations = text(R"(using T = {};
struct Ends {{
  const T* in;
  T* out;
}};
SPRAT_DEVICE void on_bench(const Ends& ends) {{
  const auto [in, out] = ends;
  const int t = threadIdx.x;
  T* const shared = static_cast<T*>(shared_memory());
  {}
}})",
                                        cuda::type_name(in.element()), statements);
  cuda::module::Kernel* kernel =
      gpu.kernel(cuda::definition_of({"common.cuh", "Ends", "on_bench", declarations}, grid));
  const void* const ends[] = {in.bytes(), out.bytes()};
  const cuda::module::Range ranges[] = {{in.bytes(), in.byte_size(), false}, {out.bytes(), out.byte_size(), true}};
  const cuda::module::Call call{static_cast<const void*>(ends), sizeof ends, ranges, std::size(ranges)};
  gpu.check(gpu.table().launch(stream.handle(), kernel, &grid, false, &call));
}

Tensor Bench::run(std::string_view statements, const cuda::module::Grid& grid, const Tensor& input, int64_t outputs) {
  const Tensor in = upload(input);
  const Tensor out(input.element(), {outputs}, gpu.allocate(outputs * size_of(input.element())), Place::gpu);
  launch(statements, grid, in, out);
  return download(out);
}

Simulator::Simulator() : control_(find_control()) { control_->reset(); }

Simulator::~Simulator() {
  CHECK(control_->live() == 0);
  CHECK(control_->counts().misuses == 0);
  control_->reset();
}

}  // namespace sprat::test
