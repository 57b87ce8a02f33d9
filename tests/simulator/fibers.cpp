#include "tests/simulator/fibers.hpp"

#include <utility>

#include "ops/core/error.hpp"

namespace sprat::simulator {
namespace {

namespace context = boost::context::detail;

constexpr Meeting kernel_end{"the end"};

std::string describe(const Meeting& meeting) {
  return meeting.line > 0 ? text("{} in line {}", meeting.name, meeting.line) : meeting.name;
}

}  // namespace

std::optional<std::string> Fibers::run_block(unsigned threads, bool backwards, const std::function<void()>& body) {
  threads_ = threads;
  backwards_ = backwards;
  body_ = &body;
  started_ = 0;
  switch_to(0, host_);
  return std::exchange(failure_, std::nullopt);
}

void Fibers::meet(const Meeting& meeting, void* offer) {
  offers_[thread_ % warp_size] = offer;
  switch_to(turn_after(meeting), contexts_[turn_]);
}

void Fibers::stop(std::string message) {
  failure_ = std::move(message);
  jump(contexts_[turn_], host_);
  __builtin_unreachable();
}

// A thread that ends hands its stack to the next, if that has none yet. So a kernel without meetings takes one fiber.
void Fibers::run_threads(context::transfer_t from) {
  Fibers& self = *static_cast<Fibers*>(from.data);
  *self.left_ = from.fctx;
  while (true) {
    (*self.body_)();
    const unsigned next = self.turn_after(kernel_end);
    if (next == self.threads_) self.jump(self.contexts_[self.turn_], self.host_);
    if (next < self.started_) self.switch_to(next, self.contexts_[self.turn_]);
    self.select(self.started_++);
  }
}

void Fibers::jump(Context& from, Context to) {
  left_ = &from;
  const Context resumer = context::jump_fcontext(to, this).fctx;
  *left_ = resumer;
}

void Fibers::select(unsigned turn) {
  turn_ = turn;
  thread_ = backwards_ ? threads_ - 1 - turn : turn;
}

void Fibers::switch_to(unsigned turn, Context& from) {
  if (turn == started_) {
    contexts_[started_++] =
        context::make_fcontext(&stacks_[turn * stack_bytes] + stack_bytes, stack_bytes, run_threads);
  }
  select(turn);
  jump(from, contexts_[turn]);
}

void Fibers::agree(Meeting& expected, const Meeting& meeting, bool first) {
  if (first) {
    expected = meeting;
  } else if (meeting != expected) [[unlikely]] {
    stop(text("threads diverge: this one is at {}, and others at {}", describe(meeting), describe(expected)));
  }
}

unsigned Fibers::turn_after(const Meeting& meeting) {
  agree(warp_meeting_, meeting, turn_ % warp_size == 0);
  const unsigned next = turn_ + 1;
  if (next % warp_size != 0) return next;
  if (meeting.collective) {
    meeting.collective(offers_);
    return next - warp_size;
  }
  agree(block_meeting_, meeting, next == warp_size);
  return next == threads_ && meeting != kernel_end ? 0 : next;
}

}  // namespace sprat::simulator
