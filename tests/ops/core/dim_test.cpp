// Symbolic sizes: their canonical forms, and their agreement with plain integers.
#include "ops/core/dim.hpp"

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "tests/support/tensors.hpp"

namespace sprat {
namespace {

constexpr int64_t largest = std::numeric_limits<int64_t>::max();
constexpr int64_t smallest = std::numeric_limits<int64_t>::min();

// An expression, and what plain integers make of it at one choice of its symbols.
struct Sample {
  Dim dim;
  int64_t value;
};

Sample random_expression(test::Random& random, const std::array<Sample, 3>& symbols, int depth) {
  if (depth == 0 || random.chance(0.1)) {
    const int64_t number = random.between(-3, 6);
    return random.chance(0.6) ? symbols[random.between(0, 2)] : Sample{number, number};
  }
  const auto [a, x] = random_expression(random, symbols, depth - 1);
  const auto [b, y] = random_expression(random, symbols, static_cast<int>(random.between(0, depth - 1)));
  const double quotient = static_cast<double>(x) / static_cast<double>(y);
  const int64_t choice = random.between(0, 9);
  if (choice == 0) return {a - b, x - y};
  if (choice == 1) return {a * b, x * y};
  if (choice == 2) return {min(a, b), std::min(x, y)};
  if (choice == 3) return {max(a, b), std::max(x, y)};
  if (choice <= 5 && y != 0) return {floor_div(a, b), static_cast<int64_t>(std::floor(quotient))};
  if (choice == 6 && y != 0) return {ceil_div(a, b), static_cast<int64_t>(std::ceil(quotient))};
  if (choice == 7 && (x == y || x == 1 || y == 1)) return {broadcast(a, b), x == 1 ? y : x};
  return {a + b, x + y};
}

Dim window_count(const Dim& size, int64_t kernel, int64_t stride, int64_t pad) {
  return floor_div(size + 2 * pad - kernel, stride) + 1;
}

TEST_CASE("dims agree with integers on random expressions") {
  test::Random random(1);
  int evaluated = 0;
  for (int round = 0; round < 20000; ++round) {
    std::array<Sample, 3> symbols;
    for (int i = 0; i < 3; ++i) symbols[i] = {Dim::symbol({static_cast<char>('a' + i)}), random.between(0, 9)};
    const Sample a = random_expression(random, symbols, 4);
    const Sample b = random_expression(random, symbols, 2);
    INFO(text("{} and {} at {}, {}, {}", a.dim, b.dim, symbols[0].value, symbols[1].value, symbols[2].value));
    if (const std::optional<bool> ordered = at_most(a.dim, b.dim)) REQUIRE(*ordered == (a.value <= b.value));
    if (a.dim == b.dim) REQUIRE(a.value == b.value);
    if (a.value == b.value) REQUIRE(may_equal(a.dim, b.dim));

    const auto find = [&](const Dim& symbol) { return std::ranges::find(symbols, symbol, &Sample::dim); };
    if (std::ranges::any_of(a.dim.symbols(), [&](const Dim& symbol) { return find(symbol) == symbols.end(); }))
      continue;
    REQUIRE(a.dim.evaluate([&](const Dim& symbol) { return find(symbol)->value; }) == a.value);
    ++evaluated;
  }
  CHECK(evaluated > 19900);
}

TEST_CASE("equal polynomials have one form") {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  CHECK((a + b) * (a - b) == a * a - b * b);
  CHECK((a + 1 - 1).is_symbol());
  CHECK((a - a).value() == 0);
  CHECK(a != Dim::symbol("a"));
  CHECK((a * b + a).symbols().size() == 2);
  CHECK(to_string(Shape{a, 3, 2 * a * b - b + 1, min(a, 5)}) == "[a, 3, 2*a*b - b + 1, min(a, 5)]");
  CHECK_THROWS_AS(a.value(), Error);
}

TEST_CASE("division cancels common factors") {
  const Dim b = Dim::symbol();
  const Dim p = Dim::symbol();
  CHECK(floor_div(b * p * 768, b * p * 64) == 12);
  CHECK(floor_div(2 * p + 2, 2) == p + 1);
  CHECK(floor_div(b * p * 768 + b * 768, b * 768) == p + 1);
  CHECK(floor_div(b * (p + 1) * 768, (p + 1) * 64) == 12 * b);
  CHECK(floor_div(6 * p + 6, 4 * p + 4) == 1);
  CHECK(floor_div(b * b - p * p, b + p) == b - p);
  CHECK(floor_div(4 * p + 3, 2) == 2 * p + 1);
}

TEST_CASE("both branches of a residual block get equal sizes") {
  const Dim height = Dim::symbol();
  Dim size = window_count(height, 7, 2, 3);
  for (int block = 0; block < 4; ++block) {
    const Dim shortcut = window_count(size, 1, 2, 0);
    size = window_count(window_count(size, 3, 2, 1), 3, 1, 1);
    CHECK(size == shortcut);
  }
  CHECK(size == ceil_div(height, 32));
}

TEST_CASE("broadcasting is a function of a set") {
  const Dim a = Dim::symbol();
  const Dim b = Dim::symbol();
  const Dim c = Dim::symbol();
  CHECK(broadcast(a, 1) == a);
  CHECK(broadcast(a, 7) == 7);
  CHECK(broadcast(0, a) == 0);
  CHECK(broadcast(broadcast(a, b), a) == broadcast(b, a));
  CHECK(broadcast(broadcast(a, b), c) == broadcast(a, broadcast(c, b)));
  CHECK(broadcast(min(a, 512), a) == a);
  CHECK(broadcast(min(a, 1), a) != min(a, 1));
  CHECK(broadcast(Shape{a, 1}, Shape{2, 1, 3}) == Shape{2, a, 3});
  CHECK_THROWS_AS(broadcast(Shape{2, 3}, Shape{2}), Error);
}

TEST_CASE("bounds order dims") {
  const Dim a = Dim::symbol();
  const Dim b = Dim::symbol();
  CHECK(at_most(a, a + b) == true);
  CHECK(at_most(a + 1, a) == false);
  CHECK(at_most(a, b) == std::nullopt);
  CHECK(max(floor_div(a, 2), 0) == floor_div(a, 2));
  CHECK(min(min(a, b), a) == min(b, a));
  CHECK(min(a - 1, largest) == a - 1);
  CHECK(max(a + smallest, a) == a);
  CHECK_FALSE(may_equal(a + 3, 2));
}

TEST_CASE("overflow and division by zero throw") {
  CHECK_THROWS_AS(Dim(largest) + 1, Error);
  CHECK_THROWS_AS(Dim(smallest) - 1, Error);
  CHECK_THROWS_AS(Dim(largest) * 2, Error);
  CHECK_THROWS_AS(floor_div(smallest, -1), Error);
  CHECK_THROWS_AS(floor_div(Dim::symbol(), 0), Error);
}

TEST_CASE("expressions stay small, and what is forgotten may still be negative") {
  const Dim a = Dim::symbol("a");
  Dim squared = a;
  Dim nested = a;
  Dim halved = a;
  Dim negative = -1 - a;
  for (int i = 0; i < 1000; ++i) {
    squared = squared * squared;
    nested = max(nested - min(nested, Dim::symbol()), 1);
    halved = window_count(halved, 3, 2, 1);
    negative = negative - Dim::symbol();
  }
  CHECK(to_string(Shape{squared, nested, halved, negative}).size() < 5000);
  CHECK(at_most(0, squared) == true);
  CHECK(at_most(0, negative) != true);
}

}  // namespace
}  // namespace sprat
