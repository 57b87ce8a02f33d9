// The random choices of a mutator that knows the structure of its file.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tests/support/tensors.hpp"

// libFuzzer's own mutations, which know what the program has compared its input with.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace sprat::fuzz {

// A refusal names what would have been accepted, so its words are offered to the next mutations.
void learn_from(std::string_view refusal);

class Choices : public test::Random {
 public:
  using Random::Random;

  // Each is mostly plausible, and sometimes at an edge of its type.
  int64_t integer(int64_t old);
  double real(double old);
  std::string word(std::string old);

  // Any item, or null if there is none.
  auto* any(auto& items) { return items.empty() ? nullptr : &items[between(0, std::ssize(items) - 1)]; }

  // Drops, repeats or moves an item, or calls `change` on one.
  template <class List>
  void edit(List& items, auto change) {
    const auto somewhere = [&] { return items.begin() + between(0, std::ssize(items) - 1); };
    if (items.empty()) return change(append(items, {}));
    switch (between(0, 7)) {
      case 0:
        items.erase(somewhere());
        return;
      case 1:
        append(items, *somewhere());
        return;
      case 2:
        return std::iter_swap(somewhere(), somewhere());
      default:
        return change(*somewhere());
    }
  }

 private:
  // To a standard container, or to one of Protobuf's.
  template <class List>
  static auto& append(List& items, typename List::value_type item) {
    if constexpr (requires { items.Add(); }) {
      return *items.Add() = std::move(item);
    } else {
      return items.emplace_back(std::move(item));
    }
  }
};

// Hands a mutated file back to libFuzzer, and returns its size. One that is too large leaves `data` as it was.
size_t give_back(std::string_view mutated, uint8_t* data, size_t size, size_t max_size);

}  // namespace sprat::fuzz
