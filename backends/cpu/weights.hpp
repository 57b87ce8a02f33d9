// The memory of a model's packed weights. Each packing is made once, or else found in the model's compiled file.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "backends/binder.hpp"

namespace sprat::cpu {

// Raise it with any change to what a format holds, so that the weights of older compiled files are packed afresh.
constexpr int packing_version = 3;

// One constant in one format. It is plain data, which a file can hold; so any value in it must be safe to compute with.
struct Packing {
  struct Size {
    int64_t floats = 0;
    size_t notes = 0;
  };

  std::string name;  // Of the constant, and then of the format.
  Tensor floats;
  std::vector<float> notes;  // What packing found out. A step is made from these alone, without reading the floats.
  Buffer buffer;             // Where the floats lie.
};

class Weights {
 public:
  // Writes the floats and the notes, which are zero until then.
  using Fill = absl::FunctionRef<void(float* floats, std::span<float> notes)>;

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

  // Calls `fill` unless this packing is there already. Apart from the instruction set, `format` must spell all that
  // the contents depend on. The packing is read-only, and lives as long as the model.
  const Packing& pack(const Tensor& constant, std::string_view format, Packing::Size size, Fill fill);
  // The same, from the floats of another packing. Any thread may call it.
  const Packing& repack(const float* packed, std::string_view format, Packing::Size size, Fill fill);
  // A stand-in for what `make` gives, to be packed or derived from. It gets its contents only if a `Fill` needs them.
  Tensor derived(const Tensor& constant, std::string_view format, const Extents& extents, std::function<Tensor()> make);
  // To be called before constants are freed, as others may then take their addresses.
  void forget_constants();

  // Before anything is packed. From now on names hold from one load to the next: these constants go by their numbers,
  // and others by their contents. A packing of `saved` is used in place if its name and size are those asked for.
  void adopt(std::span<const Tensor> numbered, std::span<const Packing> saved);
  // A constant where it lies, for as long as the model lives. Null before `adopt`, or if it must be copied.
  Tensor in_place(const Tensor& constant);
  // Those that have been asked for, in that order.
  std::vector<Packing> packings() const;

 private:
  // Reshaped constants share an address.
  using Identity = std::pair<const void*, std::string>;
  struct Passing {
    std::string name;
    std::function<void()> realize;  // Of a derived constant that has no contents yet.
  };

  void touch_up_to(std::byte* end);
  void count(size_t bytes);
  const std::string& name_of(const Tensor& constant);
  void realize(const Tensor& constant);
  const Packing& find_or_fill(std::string name, Packing::Size size, Fill fill);

  Executor& executor_;
  std::vector<std::shared_ptr<void>> kept_;

  mutable std::mutex memory_mutex_;
  std::vector<std::shared_ptr<std::byte>> chunks_;
  std::deque<Buffer> buffers_;
  std::span<std::byte> free_;
  std::byte* untouched_ = nullptr;
  size_t allocated_bytes_ = 0;
  size_t adopted_bytes_ = 0;

  mutable std::mutex packing_mutex_;
  std::deque<Packing> packings_;
  std::unordered_map<std::string_view, const Packing*> by_name_;
  std::unordered_map<const float*, const Packing*> by_address_;
  std::unordered_map<std::string, Packing> saved_;
  std::map<Identity, std::pair<std::string, Tensor>> numbered_;
  bool names_last_ = false;
  int64_t unnamed_count_ = 0;
  // Until constants are forgotten.
  std::map<Identity, Passing> passing_;
  std::unordered_map<std::string, Tensor> derived_;
};

}  // namespace sprat::cpu
