#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

constexpr int most_attempts = 4;

Layers any_family(Random& random) {
  return random.one_of({arithmetic_layers, arithmetic_layers, control_layers, image_layers, image_layers,
                        indexing_layers, movement_layers, movement_layers, product_layers, quantized_layers,
                        size_layers})();
}

std::optional<Wire> add_layer(Draft& d, Wire x, Layers layers) {
  return d.attempt([&] { return layers[d.between(0, std::ssize(layers) - 1)](d, x); });
}

ByRun<int64_t> fixed(int64_t size) { return {size, size, size}; }

// A batch of images, signals, volumes or rows of features.
RunSizes small_sizes(Draft& d) {
  const double free_share = d.one_of({0.0, 0.3, 0.8});
  const auto size = [&](int64_t most) {
    ByRun<int64_t> sizes = fixed(d.chance(0.005) ? 0 : d.between(1, most));
    if (!d.chance(free_share)) return sizes;
    for (int64_t& one : sizes) one = d.chance(0.06) ? 0 : d.chance(0.2) ? 1 : d.between(1, most);
    return sizes;
  };
  const int spatial = d.one_of({0, 1, 1, 1, 2, 2, 2, 2, 3});
  RunSizes sizes{size(d.between(1, 3))};
  for (int axis = 0; axis < spatial; ++axis) sizes.push_back(size(std::array{10, 6, 3}[spatial - 1]));
  const int64_t channels = d.one_of({1, 2, 3, 4, 4, 5, 6, 8, 8, 16, 17});
  sizes.insert(d.chance(spatial == 1 ? 0.4 : 0.85) ? sizes.begin() + 1 : sizes.end(), fixed(channels));
  return sizes;
}

// Only the main run is large, which saves the oracle's time.
RunSizes large_sizes(Draft& d, bool is_image) {
  const auto size = [&](int64_t most) {
    return ByRun<int64_t>{d.between(1, 4), d.between(most / 2, most), d.between(1, 2)};
  };
  const ByRun<int64_t> channels = fixed(d.one_of({16, 17, 24, 32, 32}));
  if (!is_image) return {fixed(1), size(64), channels};
  return d.chance(0.8) ? RunSizes{fixed(1), channels, size(20), size(20)} : RunSizes{fixed(1), channels, size(200)};
}

}  // namespace

Wire grow(Draft& d, Wire x, int64_t count, Layers layers) {
  for (int64_t attempts = count * most_attempts; count > 0 && attempts > 0; --attempts) {
    const std::optional<Wire> y = add_layer(d, x, layers.empty() ? any_family(d) : layers);
    x = y.value_or(x);
    count -= y ? 1 : 0;
  }
  return x;
}

Script random_script(uint64_t seed) {
  Random random(~seed);
  Draft d(seed, {.is_coarse = random.chance(0.3),
                 .is_wild = random.chance(0.06),
                 .is_large = random.chance(0.04),
                 .mishaps = random.one_of({0.0, 0.04, 0.1})});
  const bool is_image = d.chance(0.6);
  const RunSizes sizes = d.style().is_large ? large_sizes(d, is_image) : small_sizes(d);
  for (int64_t inputs = d.one_of({1, 1, 1, 2}); inputs > 0; --inputs) d.offer(d.input(sizes, Element::f32));
  // A few families make most of each graph, so that their layers meet often.
  std::array favourites{any_family(d), any_family(d)};
  if (d.style().is_large) favourites[0] = is_image ? image_layers() : product_layers();
  for (int64_t layers = d.between(2, 12); layers > 0; --layers) {
    const Wire x = d.any();
    const Wire y = grow(d, x, 1, d.chance(0.7) ? favourites[d.between(0, 1)] : Layers());
    if (y.id != x.id) d.offer(y);
    if (d.mishap()) d.output(d.any());
  }
  return std::move(d).finish();
}

}  // namespace sprat::test
