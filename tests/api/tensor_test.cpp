// Views, tensors and tensor files through the C++ API.
#include <array>
#include <cmath>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

namespace sprat::test {
namespace {

static_assert(element_of<float> == Element::f32 && element_of<bool> == Element::boolean);
static_assert(element_of<long long> == Element::i64 && element_of<uint16_t> == Element::u16);

TEST_CASE("A view borrows its elements") {
  const std::array<int16_t, 6> values{};
  const View grid = view(values, {2, 3});
  CHECK(grid.data() == values.data());
  CHECK(grid.shape() == std::vector<int64_t>{2, 3});
  CHECK(size_of(grid.element()) == 2);
  CHECK(view(values.data(), {}).count() == 1);
  check_error(ErrorCode::invalid, "6 values do not fill int16[2, 2]", [&] { view(values, {2, 2}); });
  check_error(ErrorCode::too_large, "32 axes", [&] { view(values.data(), std::vector<int64_t>(33, 1)); });
}

TEST_CASE("A copy converts its elements") {
  const Floats values{-300, 1.5, 300, NAN};
  CHECK(contents<int8_t>(Tensor::copy(view(values, {4}), Element::i8)) == std::vector<int8_t>{-128, 1, 127, 0});
  const Tensor halves = Tensor::copy(view(values.data(), {3}), Element::f16);
  CHECK(contents(Tensor::copy(halves, Element::f32)) == Floats{-300, 1.5, 300});

  const int64_t beyond_a_double = (int64_t{1} << 60) + 1;
  const Tensor copy = Tensor::copy(view(&beyond_a_double, {}));
  CHECK(copy.data() != &beyond_a_double);
  CHECK(copy.values<int64_t>()[0] == beyond_a_double);
}

TEST_CASE("bfloat16 converts, and has a place in .pb files but not in .npy") {
  const TemporaryFolder folder;
  const Floats values{1.5, -0x1p100, 257};
  const Tensor narrow = Tensor::copy(view(values, {3}), Element::bf16);
  CHECK(to_string(narrow) == "bfloat16[3]");
  CHECK((is_float(Element::bf16) && size_of(Element::bf16) == 2));
  CHECK(contents(Tensor::copy(Tensor::copy(narrow, Element::f16), Element::f32)) == Floats{1.5, -INFINITY, 256});
  write(folder / "tensor.pb", narrow);
  CHECK(contents(Tensor::copy(Tensor::read(folder / "tensor.pb"), Element::f32)) == Floats{1.5, -0x1p100, 256});
  check_error(ErrorCode::unsupported, ".npy has no bfloat16", [&] { write(folder / "tensor.npy", narrow); });
  CHECK_FALSE(std::filesystem::exists(folder / "tensor.npy"));
}

TEST_CASE("Only a model reads a view in a GPU's memory") {
  const TemporaryFolder folder;
  const float value = 0;
  const View far = view(&value, {1}, Device::cuda);
  check_error(ErrorCode::invalid, "GPU's memory", [&] { far.values<float>(); });
  check_error(ErrorCode::invalid, "GPU's memory", [&] { Tensor::copy(far); });
  check_error(ErrorCode::invalid, "GPU's memory", [&] { write(folder / "tensor.npy", far); });
}

TEST_CASE("A tensor survives being written, and needs its file no more once read") {
  const TemporaryFolder folder;
  const Floats values(300'000, 0.25);
  for (const std::string file : {"tensor.npy", "tensor.pb"}) {
    write(folder / file, view(values, {3, 100'000}), "quarters");
    const Tensor tensor = Tensor::read(folder / file);
    folder.write(file, "");
    CHECK(to_string(tensor) == "float32[3, 100000]");
    CHECK(contents(tensor) == values);
    CHECK(tensor.name() == (file == "tensor.pb" ? "quarters" : ""));
  }
  check_error(ErrorCode::io, "absent.npy", [&] { Tensor::read(folder / "absent.npy"); });
}

}  // namespace
}  // namespace sprat::test
