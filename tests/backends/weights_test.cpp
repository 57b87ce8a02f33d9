#include "backends/cpu/weights.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "backends/cpu/thread_pool.hpp"

namespace sprat::cpu {
namespace {

TEST_CASE("allocating weights leaves those before untouched") {
  ThreadPool pool(2);
  Weights weights(pool);
  std::vector<std::span<std::byte>> all;
  for (const int64_t floats : {1, 5 << 20, 0, 12 << 20, 20 << 20, 3, 3 << 20}) {
    std::ranges::fill(all.emplace_back(weights.allocate(floats)->data, floats * sizeof(float)), std::byte{7});
  }
  for (const auto bytes : all) CHECK(std::ranges::count(bytes, std::byte{7}) == std::ssize(bytes));
}

// Packs a constant as its first float twice, and notes how many packings have been filled.
struct Packer {
  const Packing& pack(const Tensor& constant, std::string_view format = "twice") {
    return weights.pack(constant, format, {2, 1}, [&](float* floats, std::span<float> notes) {
      std::fill_n(floats, 2, constant.get<float>(0));
      notes[0] = static_cast<float>(++fills);
    });
  }

  ThreadPool pool{1};
  Weights weights{pool};
  int fills = 0;
};

Tensor number(float value) { return Tensor::of<float>({1}, {value}); }

TEST_CASE("a constant is packed once in each format", "[weights]") {
  Packer packer;
  const Tensor constant = number(3);
  const Packing& first = packer.pack(constant);
  CHECK(&packer.pack(constant) == &first);
  CHECK(&packer.pack(constant, "again") != &first);
  packer.weights.forget_constants();
  constant.set(0, 4);  // As if another had taken its address.
  CHECK(packer.pack(constant).floats.get<float>(1) == 4);
}

TEST_CASE("saved packings are found by a constant's number or contents", "[weights]") {
  const std::array numbered{number(1), number(2)};
  Packer saver;
  saver.weights.adopt(numbered, {});
  saver.pack(numbered[1]);
  saver.pack(number(7));
  std::vector<Packing> saved = saver.weights.packings();

  Packer loader;
  const std::array blank{number(0), number(0)};
  SECTION("and are used where they lie") {
    loader.weights.adopt(blank, saved);
    CHECK(loader.pack(blank[1]).floats.bytes() == saved[0].floats.bytes());
    const Tensor equal = number(7);
    CHECK(loader.pack(equal).notes == std::vector<float>{2});
    CHECK(loader.fills == 0);
    CHECK(loader.pack(blank[0]).floats.get<float>(0) == 0);
    CHECK(loader.weights.in_place(blank[0]).bytes() == blank[0].bytes());
    CHECK_FALSE(Packer().weights.in_place(equal));
  }
  SECTION("unless they have too few floats") {
    saved[0].floats = number(2);
    loader.weights.adopt(numbered, saved);
    CHECK(loader.pack(numbered[1]).floats.count() == 2);
  }
  SECTION("unless they have too few notes") {
    saved[0].notes.clear();
    loader.weights.adopt(numbered, saved);
    CHECK(loader.pack(numbered[1]).notes.size() == 1);
  }
}

TEST_CASE("a derived constant is made only to be packed", "[weights]") {
  const std::array numbered{number(5)};
  int makes = 0;
  const auto pack_quadruple = [&](Packer& packer) {
    Tensor constant = numbered[0];
    for (int i = 0; i < 2; ++i) {
      constant = packer.weights.derived(constant, "doubled", {1}, [&makes, constant] {
        ++makes;
        return number(2 * constant.get<float>(0));
      });
    }
    return packer.pack(constant).floats.get<float>(0);
  };
  Packer saver;
  saver.weights.adopt(numbered, {});
  CHECK(pack_quadruple(saver) == 20);
  Packer loader;
  loader.weights.adopt(numbered, saver.weights.packings());
  CHECK(pack_quadruple(loader) == 20);
  CHECK(makes == 2);
}

}  // namespace
}  // namespace sprat::cpu
