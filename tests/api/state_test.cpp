// States through the C++ API.
#include <sprat/state.hpp>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

namespace sprat::test {
namespace {

TEST_CASE("A state hides its pairs, outlives its model, and can be read, written and reset") {
  const std::string bytes = sum_and_difference();
  State state(Model::load_bytes(bytes.data(), bytes.size()), {{"a", "sum"}});
  REQUIRE((state.inputs().size() == 1 && state.outputs().size() == 1));
  const Floats numbers{1, 2};
  const View b = view(numbers, {1, 2});

  CHECK(contents(state.run({{"b", b}})["difference"]) == Floats{-1, -2});
  CHECK_FALSE(state.profile({b}).empty());
  CHECK(contents(state.run({b})[0]) == Floats{1, 2});
  CHECK(contents(state.read("a")) == Floats{3, 6});

  Floats written{10, 20};
  state.write("a", view(written, {1, 2}));
  written[0] = 0;
  CHECK(contents(state.run({b})[0]) == Floats{9, 18});
  state.reset();
  CHECK(contents(state.run({b})[0]) == Floats{-1, -2});
  check_error(ErrorCode::invalid, "no input 'a'; a run with this state has 'b'", [&] { state.run({{"a", b}}); });
}

}  // namespace
}  // namespace sprat::test
