// The caller's floating-point mode, and weights that are subnormal.
#include <fpu_control.h>

#include <catch2/generators/catch_generators.hpp>
#include <cfenv>
#include <cmath>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "tests/api/networks.hpp"
#include "tests/api/service_models.hpp"

namespace sprat::test {
namespace {

#ifdef __x86_64__
uint64_t mode() { return (uint64_t{_mm_getcsr() & ~_MM_EXCEPT_MASK} << 32) | std::fegetround() | fegetexcept(); }
void flush_subnormals() { _mm_setcsr(_mm_getcsr() | 0x8040); }
// The flags of a subnormal operand and of underflow stand for what slows many processors down.
bool has_met_subnormals() { return (_mm_getcsr() & (_MM_EXCEPT_DENORM | _MM_EXCEPT_UNDERFLOW)) != 0; }
#else
uint64_t mode() {
  fpu_control_t word = 0;
  _FPU_GETCW(word);
  return word;
}
void flush_subnormals() { _FPU_SETCW(mode() | 1 << 24); }
bool has_met_subnormals() { return std::fetestexcept(FE_UNDERFLOW) != 0; }
#endif

void round_up() { std::fesetround(FE_UPWARD); }
void trap_all() { feenableexcept(FE_ALL_EXCEPT); }

// Returns whether `work` left the mode as `change` had set it.
bool in_mode(void (*change)(), const std::function<void()>& work) {
  std::fesetenv(FE_DFL_ENV);
  change();
  const uint64_t before = mode();
  work();
  const bool is_kept = mode() == before;
  std::fesetenv(FE_DFL_ENV);
  return is_kept;
}

// What it folds at load and what it computes both depend on the mode.
Builder sensitive_graph() {
  Builder graph;
  const Value x = graph.input("x", Element::f32, {"rows", width});
  const Value tiny = graph.constant(noise(width, 1e-20F), {width}) * 1e-20;
  const Value product = node("MatMul", {x, graph.constant(noise(width * width), {width, width})});
  graph.output("y", product * node("Abs", {x}) * node("ReduceMax", {tiny}));
  return graph;
}

TEST_CASE("the caller's mode changes no result, and is kept even by a call that fails", "[floats]") {
  const auto change = GENERATE(flush_subnormals, round_up, trap_all);
  const Builder graph = sensitive_graph();
  const Floats wanted = answer(graph.compile(on_threads(1)), 128);
  REQUIRE(std::fpclassify(wanted[0]) == FP_SUBNORMAL);
  const Options options = on_threads(2);

  std::vector<Floats> got;
  CHECK(in_mode(change, [&] {
    const Model model = graph.compile(options);
    while (got.size() < 20) got.push_back(answer(model, 128));
    sprat_tensor* none = nullptr;
    sprat_error_destroy(sprat_model_run(model.raw(), nullptr, 0, &none, 1));
  }));
  CHECK(std::count(got.begin(), got.end(), wanted) == 20);
}

TEST_CASE("the mode of a host's threads changes no result, and is kept", "[floats]") {
  const auto change = GENERATE(flush_subnormals, round_up, trap_all);
  const Builder graph = sensitive_graph();
  const Floats wanted = answer(graph.compile(on_threads(1)), 128);
  std::vector<std::thread> guests;
  std::atomic<int> changed = 0;
  Options options;
  options.thread_pool = ThreadPool(2, [&](const std::function<void()>& work) {
    guests.emplace_back([&, work] { changed += in_mode(change, work) ? 0 : 1; });
  });
  const Model model = graph.compile(options);
  int right = 0;
  for (int run = 0; run < 100; ++run) right += answer(model, 128) == wanted ? 1 : 0;
  for (std::thread& guest : guests) guest.join();
  CHECK(right == 100);
  CHECK(changed == 0);
}

// Every third run of `dead` numbers, and every 13th of the others, is scaled by `factor`.
Floats decayed(int64_t count, int64_t dead, float factor) {
  Floats numbers = noise(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] *= i / dead % 3 == 0 || i % 13 == 0 ? factor : 1;
  return numbers;
}

// Dense, depthwise and transposed convolutions, and a product too large to take in its factor.
Builder decayed_graph(float factor) {
  Builder graph;
  Value x = node("Reshape", {graph.input("x", Element::f32, {"rows", width}), Integers{1, 32, -1, 16}});
  for (const int64_t groups : {1, 32}) {
    const Value filters = graph.constant(decayed(32 * 288 / groups, 288 / groups, factor), {32, 32 / groups, 3, 3});
    x = node("Conv", {x, filters, graph.constant(decayed(32, 1, factor), {32})}, {{"group", groups}});
  }
  x = node("ConvTranspose", {x, graph.constant(decayed(32 * 288, 288, factor), {32, 32, 3, 3})});
  x = node("Reshape", {x, Integers{-1, 448}});
  x = node("MatMul", {x, graph.constant(decayed(448 * 192, 1, factor), {448, 192})});
  graph.output("y",
               x * graph.constant(decayed(192, 1, factor), {192}) + graph.constant(decayed(192, 1, factor), {192}));
  return graph;
}

TEST_CASE("subnormal weights among ordinary ones count as zero, and no run meets them", "[floats]") {
  Options options = on_threads(1);
  options.layout = GENERATE(Layout::nhwc, Layout::nc1hwc0);
  options.plain_arithmetic = true;  // Or the zeros, which look handmade, might choose another algorithm.
  const Model model = decayed_graph(1e-40F).compile(options);
  const Floats wanted = answer(decayed_graph(0).compile(options), 128);
  CHECK(are_close(answer(model, 128), wanted));
  std::fesetenv(FE_DFL_ENV);
  answer(model, 128);
  CHECK_FALSE(has_met_subnormals());
}

TEST_CASE("weights that are all subnormal keep their meaning, and no run meets them", "[floats]") {
  const Floats weights = noise(width * width, 1e-40F);
  const Floats x = noise(width, 1e38F);
  Floats wanted(width);
  for (int64_t column = 0; column < width; ++column) {
    double sum = 0;
    for (int64_t k = 0; k < width; ++k) sum += double{x[k]} * weights[k * width + column];
    wanted[column] = static_cast<float>(100 * sum);
  }
  Builder graph;
  const Value input = graph.input("x", Element::f32, {1, width});
  graph.output("y", node("MatMul", {input, graph.constant(weights, {width, width})}) * 100);

  Options options = on_threads(1);
  options.optimize = GENERATE(false, true);
  const Model model = graph.compile(options);
  std::fesetenv(FE_DFL_ENV);
  const Floats got = contents(model.run({view(x, {1, width})})[0]);
  if (options.optimize) CHECK_FALSE(has_met_subnormals());
  CHECK(are_close(got, wanted));
}

TEST_CASE("a subnormal guard after a bias stays, and elementwise arithmetic is exact", "[floats]") {
  Builder graph;
  const Value x = graph.input("x", Element::f32, {1, 2});
  const Value product = node("MatMul", {x, graph.constant(Floats{0, 1, 0, 1}, {2, 2})});
  graph.output("guarded", product + graph.constant(Floats{0, 1}, {2}) + 1e-40);
  graph.output("scaled", x * graph.constant(Floats{0x1p-130F, 2}, {2}));
  const Floats given{4, 0x1p-140F};
  const Outputs outputs = graph.compile().run({view(given, {1, 2})});
  CHECK(contents(outputs[0]) == Floats{1e-40F, 5});
  CHECK(contents(outputs[1]) == Floats{0x1p-128F, 0x1p-139F});
}

}  // namespace
}  // namespace sprat::test
