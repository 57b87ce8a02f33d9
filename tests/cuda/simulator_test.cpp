// The simulated device catches the faults that are planted here.
#include <sys/uio.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "tests/cuda/bench.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using cuda::module::Status;

constexpr int64_t count = 64;
constexpr cuda::module::Grid two_warps{.threads = count, .shared_bytes = count * sizeof(float) + 16};

Tensor values() { return Random(1).tensor({count}); }

// How many of two launches, which run in opposite orders, copy their input.
int right_runs(std::string_view statements) {
  Bench bench;
  int right = 0;
  for (int i = 0; i < 2; ++i) right += static_cast<int>(bench.run(statements, two_warps, values(), count) == values());
  return right;
}

void check_fault(std::string_view statements, const std::string& message) {
  CHECK_THROWS_WITH(Bench().run(statements, two_warps, values(), count),
                    ContainsSubstring("kernel on_bench") && ContainsSubstring(message));
}

TEST_CASE("a missing barrier shows in the values", "[simulated]") {
  const Simulator simulator;
  const auto exchange = [](int flip, std::string_view barrier) {
    return text("shared[t] = read_global(in + t); {1} write_global(out + (t ^ {0}), shared[t ^ {0}]);", flip, barrier);
  };
  CHECK(right_runs(exchange(32, "__syncthreads();")) == 2);
  CHECK(right_runs(exchange(32, "__syncwarp();")) == 0);
  CHECK(right_runs(exchange(1, "__syncwarp();")) == 2);
  CHECK(right_runs(exchange(1, "")) == 0);
  CHECK(right_runs("if (t == 0) shared[0] = 0; write_global(out + t, read_global(in + t) + shared[0]);") == 1);
}

TEST_CASE("a missing wait for copies shows in the values", "[simulated]") {
  const Simulator simulator;
  const auto copy = [](std::string_view wait) {
    return text(
        "if (t < 16) copy16_async(shared + 4 * t, in + 4 * t, true); {} __syncthreads();"
        "write_global(out + t, shared[t]);",
        wait);
  };
  CHECK(right_runs(copy("commit_copies(); await_copies<0>();")) == 2);
  CHECK(right_runs(copy("commit_copies(); await_copies<1>();")) == 0);
  CHECK(right_runs(copy("await_copies<0>();")) == 0);
}

TEST_CASE("threads that diverge at a barrier or shuffle are a fault", "[simulated]") {
  const Simulator simulator;
  check_fault("if (t < 32) __syncthreads();", "threads diverge");
  check_fault("if (t < 32) __syncthreads();\n else __syncthreads();", "threads diverge");
  check_fault("if (t != 40) write_global(out + t, __shfl_xor_sync(whole_warp, 1.0F, 1));", "threads diverge");
}

TEST_CASE("overruns, misalignment and crashes are faults", "[simulated]") {
  const Simulator simulator;
  check_fault("write_global(out + t, read_global(in + t + 1));", "a read of 4 bytes");
  check_fault("write_global(const_cast<T*>(in) + t, 0.0F);", "a write of 4 bytes");
  check_fault("float x[2]; load(in + 1, x); write_global(out, x[0]);", "misaligned");
  check_fault("shared[t + 5] = 0;", "outside shared memory");
  check_fault("write_global(out + t, shared[t + 1000]);", "outside shared memory");
  check_fault("reinterpret_cast<Pack<T, 4>*>(shared + t)->values[0] = 0;", "misaligned");
  check_fault("copy16_async(shared + 1, in, true);", "misaligned");
  check_fault("write_global(out + t, float(1000 / (t - 3)));", "divided by zero");
  CHECK(right_runs("write_global(out + t, read_global(in + t));") == 2);
}

TEST_CASE("a kernel must suit NVRTC, its registers and the limits of a launch", "[simulated]") {
  const Simulator simulator;
  CHECK_THROWS_WITH(Bench().run("sprat_machine->commit_copies();", two_warps, values(), 1),
                    ContainsSubstring("\"sprat_machine\" is undefined"));
  const char* const greedy = R"(
      float x[96];
      SPRAT_UNROLL for (int i = 0; i < 96; ++i) x[i] = read_global(in + i * t);
      __syncthreads();
      SPRAT_UNROLL for (int i = 0; i < 96; ++i) write_global(out + i * t, x[i]);)";
  CHECK_THROWS_WITH(Bench().run(greedy, {.threads = 1024}, values(), 1), ContainsSubstring("spills"));
  CHECK_THROWS_WITH(Bench().run("", {.y = 65536, .threads = 32}, values(), 1), ContainsSubstring("grid.y is 65536"));
  CHECK_THROWS_WITH(Bench().run("", {.threads = 32, .shared_bytes = 1 << 18}, values(), 1),
                    ContainsSubstring("shared_bytes"));
}

TEST_CASE("memory starts as NaN, and copies wait to be needed", "[simulated]") {
  const Simulator simulator;
  Bench bench;
  const Tensor on_device = bench.upload(values());
  const Tensor pinned(Element::f32, {count}, bench.gpu.allocate(on_device.byte_size(), true));
  bench.stream.copy(pinned.bytes(), on_device.bytes(), pinned.byte_size());
  CHECK(std::isnan(pinned.get<float>(0)));
  bench.stream.wait();
  CHECK(pinned == values());
  CHECK_THROWS_WITH(bench.stream.copy(values().bytes(), on_device.bytes(), 4), ContainsSubstring("one allocation"));
  CHECK_THROWS_WITH(bench.stream.copy(pinned.bytes(), on_device.bytes() + 1, pinned.byte_size()),
                    ContainsSubstring("one allocation"));
}

TEST_CASE("the host cannot read the device's memory", "[simulated]") {
  const Simulator simulator;
  Bench bench;
  // A system call fails where a load would crash.
  const auto is_readable = [](const Tensor& tensor) {
    char byte = 0;
    const iovec to{&byte, 1};
    const iovec from{tensor.bytes(), 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
  };
  CHECK(is_readable(values()));
  CHECK_FALSE(is_readable(bench.upload(values())));
}

TEST_CASE("a missing dependency in a graph shows in some replay", "[simulated]") {
  const Simulator simulator;
  const auto right_replays = [](const std::vector<uint32_t>& followed) {
    constexpr std::string_view copy = "write_global(out + t, read_global(in + t));";
    Bench bench;
    const cuda::module::Table& table = bench.gpu.table();
    const Tensor tensors[] = {bench.upload(values()), bench.upload(values()), bench.upload(values())};
    cuda::module::Graph* graph = nullptr;
    bench.gpu.check(table.begin_capture(bench.stream.handle()));
    bench.launch(copy, two_warps, tensors[0], tensors[1]);
    bench.gpu.check(table.follow(bench.stream.handle(), followed.data(), followed.size()));
    bench.launch(copy, two_warps, tensors[1], tensors[2]);
    bench.gpu.check(table.end_capture(bench.stream.handle(), &graph));
    int right = 0;
    for (uint64_t seed = 2; seed < 5; ++seed) {
      const Tensor input = Random(seed).tensor({count});
      bench.stream.upload(tensors[0].bytes(), {input.bytes(), input.byte_size()});
      bench.gpu.check(table.replay(bench.stream.handle(), graph));
      right += static_cast<int>(bench.download(tensors[2]) == input);
    }
    table.destroy_graph(graph);
    return right;
  };
  CHECK(right_replays({0}) == 3);
  CHECK(right_replays({}) < 3);
}

TEST_CASE("allocating or waiting spoils a capture", "[simulated]") {
  const Simulator simulator;
  Bench bench;
  const cuda::module::Table& table = bench.gpu.table();
  const std::function<void()> forbidden[] = {[&] { bench.gpu.allocate(1); }, [&] { bench.stream.wait(); }};
  for (const auto& call : forbidden) {
    cuda::module::Graph* graph = nullptr;
    REQUIRE(table.begin_capture(bench.stream.handle()) == Status::ok);
    CHECK_THROWS_AS(call(), cuda::Refusal);
    CHECK(table.end_capture(bench.stream.handle(), &graph) == Status::refused);
  }
}

}  // namespace
}  // namespace sprat::test
