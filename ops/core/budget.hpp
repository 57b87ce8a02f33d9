// A limit on the memory that a model's runs hold together. A thread's allocations count while it is in a scope.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>

namespace sprat {

class Budget {
 public:
  // Frees some memory that is only kept for later, and says whether there may be more.
  using GiveBack = std::function<bool()>;

  // Until it ends, this thread's claims are on this budget, or with none are free.
  class Scope {
   public:
    explicit Scope(std::shared_ptr<Budget> budget = nullptr, GiveBack give_back = {});
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    friend Budget;

    std::shared_ptr<Budget> budget_;
    GiveBack give_back_;
    const Scope* outer_;
  };

  // Bytes that count for as long as it lives. It may end on any thread, and outlive the model.
  class Claim {
   public:
    Claim() = default;
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    // Throws if they do not fit. All are added within one scope.
    void add(size_t bytes);

   private:
    std::shared_ptr<Budget> budget_;
    size_t bytes_ = 0;
  };

  explicit Budget(size_t limit) : limit_(limit) {}

  size_t used() const { return used_; }

  // These two ask about this thread's scope.
  static bool is_counting();
  static bool has_room(size_t bytes);

 private:
  bool try_take(size_t bytes);
  void take(size_t bytes, const GiveBack& give_back);

  size_t limit_;
  std::atomic<size_t> used_ = 0;
  std::mutex giving_back_;  // So that no run is refused while another is freeing what it needs.
};

}  // namespace sprat
