// The memory of a model's packed weights.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "backends/binder.hpp"

namespace sprat::cpu {

// A mapped constant is given back in pieces this large as it is copied, so that it and its copy are never both wholly
// in memory. Each eviction interrupts the other threads.
constexpr int64_t eviction_bytes = 4 << 20;

class Weights {
 public:
  explicit Weights(Executor& executor) : executor_(executor) {}
  // Uninitialized, and alive as long as the model. Successive calls give adjacent memory on huge pages, so weights
  // that are packed in the order of the steps stream in that order. Any thread may call it.
  Buffer* allocate(int64_t floats);
  size_t bytes() const;

  // An object that lives as long as the model. For use while compiling.
  template <class T, class... Arguments>
  T& keep(Arguments&&... arguments) {
    return *static_cast<T*>(kept_.emplace_back(std::make_shared<T>(std::forward<Arguments>(arguments)...)).get());
  }

  // What `make()` gave the first time that this constant was asked for in this format.
  template <class Make>
  auto shared(const Tensor& constant, const std::string& format, Make make) {
    using Packing = decltype(make());
    std::shared_ptr<const void>& known = packings_[{constant.bytes(), text("{} {}", constant, format)}];
    if (!known) known = std::make_shared<const Packing>(make());
    return std::static_pointer_cast<const Packing>(known);
  }
  // To be called before constants are freed, as others may then take their addresses.
  void forget_constants() { packings_.clear(); }

 private:
  void touch_up_to(std::byte* end);

  Executor& executor_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<std::byte>> chunks_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<std::shared_ptr<void>> kept_;
  std::span<std::byte> free_;
  std::byte* untouched_ = nullptr;
  size_t bytes_ = 0;
  std::map<std::pair<const std::byte*, std::string>, std::shared_ptr<const void>> packings_;
};

}  // namespace sprat::cpu
