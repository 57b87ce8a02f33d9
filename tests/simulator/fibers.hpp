// Runs the threads of a block on one host thread. Each warp goes as far ahead of the others as barriers allow, and so
// does each lane within its warp.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tests/simulator/warp.hpp"

namespace sprat::simulator {

inline constexpr unsigned most_threads = 1024;

// A place at which threads wait for each other: those of a warp if it has a collective, or else those of the block.
struct Meeting {
  const char* name = nullptr;
  Collective collective = nullptr;
  int line = 0;

  bool operator==(const Meeting&) const = default;
};

// It uses Boost's bare contexts, since its fibers unwind when they are dropped, and a kernel that crashed cannot.
class Fibers {
 public:
  // `thread` is kept at the number of the thread that is running.
  explicit Fibers(unsigned& thread) : thread_(thread) {}

  // Gives the message with which a thread stopped the block, if one did.
  std::optional<std::string> run_block(unsigned threads, bool backwards, const std::function<void()>& body);

  // Only threads may call these two.
  void meet(const Meeting& meeting, void* offer = nullptr);
  [[noreturn]] void stop(std::string message);

 private:
  using Context = boost::context::detail::fcontext_t;

  // The odd cache line keeps the tops of the stacks out of one set of the cache.
  static constexpr size_t stack_bytes = (size_t{64} << 10) + 64;

  static void run_threads(boost::context::detail::transfer_t from);
  void jump(Context& from, Context to);
  void select(unsigned turn);
  void switch_to(unsigned turn, Context& from);
  void agree(Meeting& expected, const Meeting& meeting, bool first);
  unsigned turn_after(const Meeting& meeting);

  unsigned& thread_;
  unsigned threads_ = 0;
  bool backwards_ = false;
  const std::function<void()>* body_ = nullptr;
  std::optional<std::string> failure_;

  unsigned turn_ = 0;  // The running thread's place in the order.
  unsigned started_ = 0;
  Meeting warp_meeting_;
  Meeting block_meeting_;
  Offers offers_{};

  Context host_ = nullptr;
  Context* left_ = nullptr;  // Where the context that was last jumped from is to be saved.
  std::array<Context, most_threads> contexts_{};
  std::unique_ptr<std::byte[]> stacks_ = std::make_unique_for_overwrite<std::byte[]>(most_threads * stack_bytes);
};

}  // namespace sprat::simulator
