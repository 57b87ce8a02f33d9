// Each wrapper of device/primitives.cuh beside what PTX documents. On a real GPU this shows whether the emulator, and
// so every other test on the simulated device, can be believed.
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "tests/cuda/bench.hpp"

namespace sprat::test {
namespace {

constexpr int lanes = 32;

Tensor words(int64_t count, const std::function<uint32_t(uint32_t)>& word) {
  Tensor result(Element::u32, {count});
  for (uint32_t i = 0; i < count; ++i) result.data<uint32_t>()[i] = word(i);
  return result;
}

uint32_t pair(uint32_t low, uint32_t high) { return low | high << 16; }

uint32_t bits_of(float value, Element element) {
  return element == Element::f16 ? std::bit_cast<uint16_t>(convert<Half>(value))
                                 : std::bit_cast<uint16_t>(convert<Bfloat>(value));
}

TEST_CASE("threads and blocks are numbered along three axes", "[primitives]") {
  const Tensor got = Bench().run(R"(
      const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      write_global(out + block * blockDim.x + t, read_global(in) + blockIdx.z * 1000 + blockIdx.y * 100 + t);)",
                                 {2, 3, 4, 64}, words(1, [](uint32_t) { return 7; }), 24 * 64);
  check_close(got, words(24 * 64, [](uint32_t i) { return 7 + i / 384 * 1000 + i / 128 % 3 * 100 + i % 64; }), 0);
}

TEST_CASE("floats are narrowed to the nearest, and ties to even", "[primitives]") {
  std::vector<float> values{0, INFINITY, 65504, 65519, 65520, 0x1p-24F, 0x1p-25F, 0x1.8p-24F, 1e-40F, 0x1.FFp127F};
  for (int step = 0; step < 54; ++step) values.push_back(1 + static_cast<float>(step) * 0x1p-12F);
  for (size_t i = 0; i < 64; ++i) values.push_back(-values[i]);
  const Tensor got = Bench().run(R"(
      const float x = __uint_as_float(read_global(in + t));
      write_global<T>(out + 3 * t, float_to_half(x));
      write_global<T>(out + 3 * t + 1, float_to_bfloat(x));
      write_global<T>(out + 3 * t + 2, __float_as_uint(half_to_float(float_to_half(x))));)",
                                 {.threads = 128},
                                 words(128, [&](uint32_t i) { return std::bit_cast<uint32_t>(values[i]); }), 3 * 128);
  const auto wanted = [&](uint32_t i) {
    const float value = values[i / 3];
    if (i % 3 == 2) return std::bit_cast<uint32_t>(float{convert<Half>(value)});
    return bits_of(value, i % 3 == 0 ? Element::f16 : Element::bf16);
  };
  check_close(got, words(3 * 128, wanted), 0);
}

TEST_CASE("narrowing keeps NaN and infinity, and holds what is finite", "[primitives]") {
  const Tensor input = Tensor::of<float>({4}, {NAN, -INFINITY, 0x1.FFFFFEp127F, -1e9F});
  const Tensor got = Bench().run(R"(
      const float x = read_global(in + t % 4);
      if (t < 8) write_global(out + t, t < 4 ? widen(narrow<f16>(x)) : widen(narrow<bf16>(x)));)",
                                 {.threads = lanes}, input, 8);
  const float billion = convert<Bfloat>(1e9F);
  check_close(got, Tensor::of<float>({8}, {NAN, -INFINITY, 65504, -65504, NAN, -INFINITY, 0x1.FEp127F, -billion}), 0);
}

TEST_CASE("shuffles and votes read the lanes that CUDA says", "[primitives]") {
  const Tensor got = Bench().run(R"(
      const T mine = read_global(in + t);
      write_global(out + t, __shfl_xor_sync(whole_warp, mine, 5));
      write_global(out + 64 + t, __shfl_sync(whole_warp, mine, 3 * t + 1));
      write_global(out + 128 + t, __shfl_down_sync(whole_warp, mine, 3));
      write_global(out + 192 + t, __shfl_up_sync(whole_warp, mine, 2, 8));
      write_global(out + 256 + t, __ballot_sync(whole_warp, mine % 3 == 0));)",
                                 {.threads = 64}, words(64, std::identity()), 5 * 64);
  const auto wanted = [](uint32_t i) {
    const uint32_t t = i % 64;
    const uint32_t results[] = {t ^ 5, t / lanes * lanes + (3 * t + 1) % lanes, t % lanes + 3 < lanes ? t + 3 : t,
                                t % 8 >= 2 ? t - 2 : t, t < lanes ? 0x49249249U : 0x92492492U};
    return results[i / 64];
  };
  check_close(got, words(5 * 64, wanted), 0);
}

TEST_CASE("asynchronous copies land by groups, far into shared memory, and invalid ones give zeros", "[primitives]") {
  const Tensor got =
      Bench().run(R"(
      T* const far = shared + 16000;
      copy16_async(shared + 4 * t, in + 4 * t, true);
      commit_copies();
      copy16_async(far + 4 * t, in + 4 * (63 - t), t % 3 != 0);
      commit_copies();
      await_copies<1>();
      __syncthreads();
      for (int i = t; i < 256; i += 64) write_global(out + i, shared[i]);
      await_copies<0>();
      __syncthreads();
      for (int i = t; i < 256; i += 64) write_global(out + 256 + i, far[i]);)",
                  {.threads = 64, .shared_bytes = 65024}, words(256, [](uint32_t i) { return i + 1; }), 512);
  const auto wanted = [](uint32_t i) {
    const uint32_t t = i % 256 / 4;
    return i < 256 ? i + 1 : t % 3 == 0 ? 0 : 4 * (63 - t) + i % 4 + 1;
  };
  check_close(got, words(512, wanted), 0);
}

// Element (row, column) of matrix i is 64 i + 8 row + column. Rows lie in shared memory from last to first.
TEST_CASE("ldmatrix gives each four lanes a row, or a column", "[primitives]") {
  const Tensor got = Bench().run(R"(
      for (int i = 0; i < 4; ++i) shared[4 * (31 - t) + i] = read_global(in + 4 * t + i);
      __syncwarp();
      unsigned plain[4], transposed[4];
      load_matrices<false>(plain, shared + 4 * (31 - t));
      load_matrices<true>(transposed, shared + 4 * (31 - t));
      for (int i = 0; i < 4; ++i) {
        write_global(out + 32 * i + t, plain[i]);
        write_global(out + 128 + 32 * i + t, transposed[i]);
      })",
                                 {.threads = lanes, .shared_bytes = 512},
                                 words(128, [](uint32_t i) { return pair(2 * i, 2 * i + 1); }), 256);
  const auto wanted = [](uint32_t i) {
    const uint32_t matrix = 64 * (i / lanes % 4);
    const uint32_t group = i % lanes / 4;
    const uint32_t first = i % 4 * 2;
    return i < 128 ? pair(matrix + 8 * group + first, matrix + 8 * group + first + 1)
                   : pair(matrix + 8 * first + group, matrix + 8 * (first + 1) + group);
  };
  check_close(got, words(256, wanted), 0);
}

// The positions of elements a0 to a7, b0 to b3 and c0 to c3 are PTX's "Matrix Fragments for mma.m16n8k16 with floating
// point type". Small integers make every sum exact.
TEST_CASE("mma multiplies the fragments that PTX describes", "[primitives]") {
  Random random(1);
  const Tensor a = random.tensor({16, 16}, -9, 9, Element::i32);
  const Tensor b = random.tensor({16, 8}, -9, 9, Element::i32);
  for (const Element element : {Element::f16, Element::bf16}) {
    const auto fragment = [&](uint32_t lane, uint32_t i) {
      const uint32_t group = lane / 4;
      const uint32_t k = lane % 4 * 2 + i % 2;
      if (i >= 8) return bits_of(b.get<float>((i - 8 < 2 ? k : k + 8) * 8 + group), element);
      const uint32_t row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
      return bits_of(a.get<float>(row * 16 + (i < 4 ? k : k + 8)), element);
    };
    const Tensor input =
        words(6 * lanes, [&](uint32_t i) { return pair(fragment(i / 6, i % 6 * 2), fragment(i / 6, i % 6 * 2 + 1)); });
    const Tensor got = Bench().run(text(R"(
        unsigned a[4];
        for (int i = 0; i < 4; ++i) a[i] = read_global(in + 6 * t + i);
        float c[4] = {{1000, 2000, 3000, 4000}};
        multiply_fragments<{}>(c, a, read_global(in + 6 * t + 4), read_global(in + 6 * t + 5));
        for (int i = 0; i < 4; ++i) write_global(out + 4 * t + i, __float_as_uint(c[i]));)",
                                        element == Element::bf16),
                                   {.threads = lanes}, input, 4 * lanes);
    const auto wanted = [&](uint32_t i) {
      const uint32_t row = i / 16 + (i % 4 < 2 ? 0 : 8);
      const uint32_t column = i / 4 % 4 * 2 + i % 2;
      auto sum = static_cast<float>(1000 * (i % 4 + 1));
      for (uint32_t k = 0; k < 16; ++k) sum += a.get<float>(row * 16 + k) * b.get<float>(k * 8 + column);
      return std::bit_cast<uint32_t>(sum);
    };
    check_close(got, words(4 * lanes, wanted), 0);
  }
}

}  // namespace
}  // namespace sprat::test
