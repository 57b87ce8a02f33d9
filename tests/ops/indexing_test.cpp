// Scatters, sorting, selection and the formulas over positions.
#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

Attributes reduction(const char* name) { return {{"reduction", std::string(name)}}; }
Tensor matrix(int64_t rows, const Ints& values) { return ints(values).reshaped({rows, std::ssize(values) / rows}); }

}  // namespace

TEST_CASE("scatters merge the updates that meet") {
  const std::vector<Input> inputs{floats({1, 2, 3}), ints({0, -1, 0}), floats({4, -5, 7})};
  CHECK(run("ScatterElements", inputs) == floats({7, 2, -5}));
  CHECK(run("Scatter", inputs, {}, 9) == floats({7, 2, -5}));
  CHECK(run("ScatterElements", inputs, reduction("add")) == floats({12, 2, -2}));
  CHECK(run("ScatterElements", inputs, reduction("mul")) == floats({28, 2, -15}));
  CHECK(run("ScatterElements", inputs, reduction("max")) == floats({7, 2, 3}));
  CHECK(run("ScatterElements", inputs, reduction("min")) == floats({1, 2, -5}));
  CHECK(run("ScatterElements", inputs, reduction("mean")) == floats({4, 2, -1}));
  CHECK_THROWS_WITH(run("ScatterElements", {floats({1}), ints({1}), floats({1})}), says("index 1 is out of range"));
  CHECK_THROWS_WITH(run("ScatterElements", {floats({1}), ints({0}), floats({1, 2})}), says("must have the shape [1]"));
}

TEST_CASE("a mean of integers rounds down and cannot overflow") {
  constexpr int64_t most = std::numeric_limits<int64_t>::max();
  CHECK(run("ScatterElements", {ints({-1, most}), ints({0, 1}), ints({-2, most})}, reduction("mean")) ==
        ints({-2, most}));
}

TEST_CASE("ScatterND writes slices") {
  const Tensor x = counting({2, 2});
  CHECK(run("ScatterND", {x, ints({-1}), floats({8, 9})}) == floats({2, 2}, {0, 1, 8, 9}));
  CHECK(run("ScatterND", {x, matrix(1, {0, 1}), floats({8})}) == floats({2, 2}, {0, 8, 2, 3}));
  CHECK(run("ScatterND", {x, ints({}), x}, reduction("add")) == floats({2, 2}, {0, 2, 4, 6}));
  CHECK_THROWS_WITH(run("ScatterND", {x, ints({0, 0}), floats({8, 9})}), says("does not fit the indices"));
}

TEST_CASE("TensorScatter writes at each sample's own position") {
  const auto write = [](const Ints& starts, const char* mode) {
    return run("TensorScatter", {counting({2, 3}), floats({2, 2}, {6, 7, 8, 9}), ints(starts)},
               {{"axis", 1}, {"mode", std::string(mode)}});
  };
  CHECK(write({0, 1}, "linear") == floats({2, 3}, {6, 7, 2, 3, 8, 9}));
  CHECK(write({2, 4}, "circular") == floats({2, 3}, {7, 1, 6, 3, 8, 9}));
  CHECK_THROWS_WITH(write({0, 2}, "linear"), says("a write index is 2"));
  CHECK_THROWS_WITH(write({-1, 0}, "linear"), says("a write index is -1"));
}

TEST_CASE("OneHot leaves indices that are out of range cold") {
  const std::vector<Input> inputs{floats({1.5, -2, 2}), floats({2}), ints({5, 7})};
  CHECK(run("OneHot", inputs) == matrix(3, {5, 7, 7, 5, 5, 5}));
  CHECK(run("OneHot", inputs, {{"axis", 0}}, 9) == matrix(2, {5, 5, 5, 7, 5, 5}));
  CHECK(run("OneHot", {ints({1}), ints({2}), Tensor::strings({2}, {"off", "on"})}) ==
        Tensor::strings({1, 2}, {"off", "on"}));
  CHECK_THROWS_WITH(run("OneHot", {ints({0}), ints({-1}), ints({0, 1})}), says("negative size"));
}

TEST_CASE("EyeLike and Trilu follow a diagonal") {
  const Tensor x = counting({2, 3});
  CHECK(run("EyeLike", {x}, {{"k", 1}, {"dtype", 7}}) == matrix(2, {0, 1, 0, 0, 0, 1}));
  CHECK(run("Trilu", {x}) == floats({2, 3}, {0, 1, 2, 0, 4, 5}));
  CHECK(run("Trilu", {x, ints({-1})}, {{"upper", 0}}) == floats({2, 3}, {0, 0, 0, 3, 0, 0}));
  CHECK(run("Trilu", {x, ints({std::numeric_limits<int64_t>::max()})}, {{"upper", 0}}) == x);
  CHECK(run("Trilu", {Tensor::strings({2, 1}, {"a", "b"})}) == Tensor::strings({2, 1}, {"a", ""}));
}

TEST_CASE("ReverseSequence reverses only within each length") {
  const Attributes by_row{{"time_axis", 1}, {"batch_axis", 0}};
  CHECK(run("ReverseSequence", {counting({2, 3}), ints({2, 0})}, by_row) == floats({2, 3}, {1, 0, 2, 3, 4, 5}));
  CHECK_THROWS_WITH(run("ReverseSequence", {counting({2, 3}), ints({2, -1})}, by_row), says("length is -1"));
}

TEST_CASE("NonZero and Compress select what is set") {
  CHECK(run("NonZero", {floats({3, 2}, {0, nan, -0.0F, 0, 1, 2})}) == matrix(2, {0, 2, 2, 1, 0, 1}));
  std::vector<float> sparse(21);
  sparse[9] = sparse[20] = 1;
  CHECK(run("NonZero", {floats(sparse)}) == matrix(1, {9, 20}));
  CHECK(run("NonZero", {Tensor::scalar(Element::f32, 1)}).extents() == Extents{0, 1});
  CHECK(run("NonZero", {counting({0, 2})}).extents() == Extents{2, 0});
  CHECK(run("NonZero", {Tensor::strings({2}, {"", "a"})}) == matrix(1, {1}));
  const Tensor condition = Tensor::of<bool>({2}, {false, true});
  CHECK(run("Compress", {counting({2, 3}), condition}, {{"axis", -1}}) == floats({2, 1}, {1, 4}));
  CHECK(run("Compress", {counting({2, 3}), condition}) == floats({1}));
  CHECK_THROWS_WITH(run("Compress", {floats({1}), condition}), says("out of range"));
}

TEST_CASE("TopK prefers the first of equals, and puts NaN above all") {
  const Tensor x = floats({-0.0F, 3, nan, 0, 3, -inf});
  CHECK(lowered("TopK", {x, ints({5})}, {}, newest_opset, 2).tensor(1) == ints({2, 1, 4, 0, 3}));
  CHECK(lowered("TopK", {x, ints({3})}, {{"largest", 0}}, newest_opset, 2).tensor(1) == ints({5, 0, 3}));
  CHECK(run("TopK", {matrix(2, {-1, 5, 2, -7})}, {{"k", 1}, {"axis", 0}}, 9) == matrix(1, {2, 5}));
  CHECK(run("TopK", {x, ints({0})}).count() == 0);
  CHECK_THROWS_WITH(run("TopK", {x, ints({7})}), says("k is 7"));
}

TEST_CASE("Unique finds elements or slices, sorted or as they come") {
  const Lowered found = lowered("Unique", {ints({2, -1, -1, 3, 2})}, {{"sorted", 0}}, newest_opset, 4);
  CHECK(found.tensor(0) == ints({2, -1, 3}));
  CHECK(found.tensor(1) == ints({0, 1, 3}));
  CHECK(found.tensor(2) == ints({0, 1, 1, 2, 0}));
  CHECK(found.tensor(3) == ints({2, 2, 1}));
  CHECK(run("Unique", {matrix(2, {1, 1, 1, 5, 4, 5})}, {{"axis", 1}}) == matrix(2, {1, 1, 4, 5}));
  CHECK(run("Unique", {Tensor::strings({3}, {"b", "a", "b"})}) == Tensor::strings({2}, {"a", "b"}));
  check_close(run("Unique", {floats({nan, 1, nan})}), floats({1, nan}));
}

TEST_CASE("NonMaxSuppression keeps a box whose overlap equals the threshold") {
  const Tensor boxes = floats({1, 3, 4}, {0, 0, 2, 2, 2, 1, 0, 0, 5, 5, 6, 6});
  const Tensor scores = floats({1, 1, 3}, {0.5, 0.75, 0.5});
  const auto kept = [&](int64_t most, float overlap, const Input& least = {}) {
    return run("NonMaxSuppression", {boxes, scores, ints({most}), floats({overlap}), least});
  };
  CHECK(kept(9, 0.5) == matrix(3, {0, 0, 1, 0, 0, 0, 0, 0, 2}));
  CHECK(kept(9, 0.4) == matrix(2, {0, 0, 1, 0, 0, 2}));
  CHECK(kept(1, 0.5) == matrix(1, {0, 0, 1}));
  CHECK(kept(9, 0.5, floats({0.5})) == matrix(1, {0, 0, 1}));
  CHECK(run("NonMaxSuppression", {boxes, scores}).extents() == Extents{0, 3});
  CHECK_THROWS_WITH(kept(9, 2), says("between 0 and 1"));
}

TEST_CASE("NonMaxSuppression looks on past many suppressed boxes") {
  const Tensor boxes = Random(1).tensor({1, 500, 4}, 0, 0);
  for (int64_t box = 0; box < 500; ++box) {
    for (const int side : {2, 3}) boxes.set(box * 4 + side, box == 7 ? 9 : 1);
  }
  CHECK(run("NonMaxSuppression", {boxes, counting({1, 1, 500}), ints({2}), floats({0.5})}) ==
        matrix(2, {0, 0, 499, 0, 0, 7}));
}

TEST_CASE("Col2Im adds blocks that overlap, and drops what falls in the pads") {
  const Tensor columns = counting({1, 2, 3});
  CHECK(run("Col2Im", {columns, ints({1, 4}), ints({1, 2})}) == floats({1, 1, 1, 4}, {0, 4, 6, 5}));
  CHECK(run("Col2Im", {columns, ints({1, 2}), ints({1, 2})}, {{"pads", Ints{0, 1, 0, 1}}}) ==
        floats({1, 1, 1, 2}, {4, 6}));
  CHECK_THROWS_WITH(run("Col2Im", {columns, ints({1, 5}), ints({1, 2})}), says("4 columns"));
}

TEST_CASE("MaxUnpool puts each maximum back") {
  const Attributes window{{"kernel_shape", Ints{2}}, {"strides", Ints{2}}};
  const Tensor x = floats({1, 1, 2}, {5, 6});
  const Tensor indices = ints({1, 2}).reshaped({1, 1, 2});
  CHECK(run("MaxUnpool", {x, indices}, window) == floats({1, 1, 4}, {0, 5, 6, 0}));
  CHECK(run("MaxUnpool", {x, indices, ints({1, 1, 5})}, window) == floats({1, 1, 5}, {0, 5, 6, 0, 0}));
}

TEST_CASE("CenterCropPad leaves the odd element at the end") {
  CHECK(run("CenterCropPad", {counting({1, 5}), ints({2, 2})}) == floats({2, 2}, {1, 2, 0, 0}));
}

TEST_CASE("LpPool sums only what lies inside the input") {
  const Tensor x = floats({1, 1, 3}, {3, -4, -2});
  const Attributes window{{"kernel_shape", Ints{2}}, {"strides", Ints{2}}, {"ceil_mode", 1}};
  check_close(run("LpPool", {x}, window), floats({1, 1, 2}, {5, 2}));
  check_close(run("GlobalLpPool", {x}, {{"p", 1}}), floats({1, 1, 1}, {9}));
  check_close(run("GlobalLpPool", {x}, {{"p", 3}}), floats({1, 1, 1}, {std::cbrt(99.0F)}));
}

}  // namespace sprat::test
