// Tensors, their memory, and what facts read from them.
#include "ops/core/tensor.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ops/core/fact.hpp"

namespace sprat {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("memory is aligned") {
  for (const size_t bytes : {0, 1, 4096, 2 << 20, (5 << 20) + 1}) {
    const std::shared_ptr<std::byte> memory = allocate(bytes);
    CHECK(reinterpret_cast<uintptr_t>(memory.get()) % (bytes >= 2 << 20 ? 2 << 20 : 64) == 0);
    std::memset(memory.get(), 7, bytes);
    CHECK(std::count(memory.get(), memory.get() + bytes, std::byte{7}) == bytes);
  }
}

TEST_CASE("impossible tensors are refused") {
  CHECK_THROWS_WITH(Tensor(Element::f32, {int64_t{1} << 50}), ContainsSubstring("this machine has"));
  CHECK_THROWS_WITH(Tensor(Element::f64, {int64_t{1} << 61}), ContainsSubstring("overflows"));
  CHECK_THROWS_WITH(Tensor(Element::f32, Extents(max_rank + 1, 1)), ContainsSubstring("33 axes"));
  CHECK_THROWS_WITH(Tensor(Element::f32, {0, 1 << 20, 1 << 20}), ContainsSubstring("other sizes is over 2^32"));
  CHECK_THROWS_WITH(Tensor(Element::sequence, {}), ContainsSubstring("not a sequence"));
  CHECK_THROWS_WITH(Tensor::scalar(Element::string, 1), ContainsSubstring("not a string"));
  CHECK_THROWS_WITH(element_numbered(14), ContainsSubstring("complex64"));
}

TEST_CASE("tensors are equal by type, extents and bits") {
  CHECK(Tensor::list({1, 2}) == Tensor::of<int64_t>({2}, {1, 2}));
  CHECK(Tensor::list({1, 2}) != Tensor::list({1, 2}).reshaped({1, 2}));
  CHECK(Tensor::scalar(Element::f32, 0.0) != Tensor::scalar(Element::f32, -0.0));
  CHECK(Tensor::scalar(Element::f32, 0) != Tensor::scalar(Element::i32, 0));
  CHECK(Tensor() == Tensor());
}

TEST_CASE("facts give the contents of constants") {
  const Fact list = Fact::of(Tensor::of<int32_t>({2}, {3, -1}));
  CHECK(to_string(list) == "int32[2]");
  CHECK(list.integers() == Extents{3, -1});
  CHECK(list.dims() == std::vector<Dim>{3, -1});
  CHECK_FALSE(list.scalar());

  const Fact half = Fact::of(Tensor::scalar(Element::f16, 0.5));
  CHECK(half.scalar() == 0.5);
  CHECK_FALSE(half.dims());
  CHECK_FALSE(Fact::of(Tensor::of<uint64_t>({}, {~uint64_t{0}})).dims());
}

}  // namespace
}  // namespace sprat
