#include "tests/simulator/emulator.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <span>
#include <vector>

#include "backends/cuda/module/failure.hpp"
#include "tests/simulator/fibers.hpp"
#include "tests/simulator/memory.hpp"

namespace sprat::simulator {
namespace {

using cuda::module::Range;
using cuda::module::Status;

// A block's part lies at the end, ahead of pages that cannot be touched. What is left around it must stay NaN.
class SharedMemory {
 public:
  SharedMemory() { mprotect(end() - room, room, PROT_READ | PROT_WRITE); }

  std::byte* start() const { return end() - (bytes_ + alignment - 1) / alignment * alignment; }
  bool holds(const void* address, size_t bytes) const { return contains({start(), bytes_}, address, bytes); }
  bool is_near(const void* address) const { return contains(pages_.bytes(), address, 1); }

  void reset(size_t bytes) {
    bytes_ = bytes;
    if (bytes > 0) std::fill(start() - margin, end(), nan_byte);
  }
  bool is_overrun() const {
    const auto is_written = [](std::byte byte) { return byte != nan_byte; };
    return bytes_ > 0 &&
           (std::any_of(start() - margin, start(), is_written) || std::any_of(start() + bytes_, end(), is_written));
  }

 private:
  static constexpr size_t alignment = 128;
  static constexpr size_t margin = 256;
  static constexpr size_t room = size_t{256} << 10;
  static constexpr size_t guard = size_t{64} << 20;

  std::byte* end() const { return pages_.bytes().data() + guard + room; }

  Pages pages_{guard + room + guard};
  size_t bytes_ = 0;
};

// A thread's asynchronous copies that have not landed.
struct Copies {
  struct Copy {
    void* to;
    const void* from;  // Null for zeros.
    int group;
  };

  std::vector<Copy> pending;
  int groups = 0;
};

class Emulator final : public Machine {
 public:
  void run(const Entry& kernel, const Emulation& emulation) {
    const cuda::module::Grid& grid = emulation.grid;
    *kernel.machine = this;
    block_size = {grid.threads, 1, 1};
    grid_size = {grid.x, grid.y, grid.z};
    ranges_ = {emulation.call.ranges, emulation.call.range_count};
    too_early_ = emulation.early;
    const std::function<void()> body = [&] {
      copies_[thread.x].pending.clear();
      kernel.run_thread(emulation.call.arguments);
    };
    const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
    for (uint64_t turn = 0; turn < blocks; ++turn) {
      const uint64_t number = emulation.backwards ? blocks - 1 - turn : turn;
      block = {static_cast<unsigned>(number % grid.x), static_cast<unsigned>(number / grid.x % grid.y),
               static_cast<unsigned>(number / grid.x / grid.y)};
      run_block(emulation, body);
    }
  }

  [[noreturn]] void crash(int signal, const void* address) {
    if (signal == SIGFPE) stop("an integer is divided by zero");
    // The trap of g++'s sanitizer.
    if (signal == SIGILL) stop("a pointer is misaligned, or an index is outside its array");
    if (shared_.is_near(address)) stop("an access is outside shared memory");
    stop("an access is to memory that the call does not name");
  }

  void await_earlier_kernels() override { too_early_ = false; }

  void check_access(const void* address, unsigned bytes, unsigned alignment, bool written) override {
    const char* access = written ? "write" : "read";
    if (too_early_) stop("a {} comes before await_earlier_kernels", access);
    if ((reinterpret_cast<uintptr_t>(address) & (alignment - 1)) != 0) {
      stop("a {} of {} bytes at {} is misaligned", access, bytes, address);
    }
    for (const Range& range : ranges_) {
      if (contains(bytes_of(range), address, bytes) && (range.written || !written)) return;
    }
    stop("a {} of {} bytes at {} is outside the call's ranges:{}", access, bytes, address, describe_ranges().c_str());
  }

  void sync_block(int line) override { fibers_.meet({"__syncthreads", nullptr, line}); }
  void sync_warp(unsigned mask, int line) override {
    meet_warp(mask, {"__syncwarp", [](const Offers& /*offers*/) {}, line}, nullptr);
  }
  unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned source, int line) override {
    Shuffle mine{bits, source};
    meet_warp(mask, {"a shuffle", Shuffle::run, line}, &mine);
    return mine.result;
  }
  unsigned ballot(unsigned mask, bool vote, int line) override {
    Ballot mine{vote};
    meet_warp(mask, {"a vote", Ballot::run, line}, &mine);
    return mine.result;
  }

  // The target is spoiled at once, and filled as late as is allowed.
  void copy16_async(void* to, const void* from, bool valid) override {
    check_shared_line(to, "copy16_async");
    if (valid) check_access(from, line_bytes, line_bytes, false);
    std::fill_n(static_cast<std::byte*>(to), line_bytes, nan_byte);
    Copies& copies = copies_[thread.x];
    copies.pending.push_back({to, valid ? from : nullptr, copies.groups});
  }
  void commit_copies() override { ++copies_[thread.x].groups; }
  void await_copies(int pending) override {
    static constexpr std::byte zeros[line_bytes]{};
    Copies& copies = copies_[thread.x];
    auto copy = copies.pending.begin();
    for (; copy != copies.pending.end() && copy->group < copies.groups - pending; ++copy) {
      std::memcpy(copy->to, copy->from ? copy->from : zeros, line_bytes);
    }
    copies.pending.erase(copies.pending.begin(), copy);
  }

  void load_matrices(unsigned* r, const void* row, bool transposed) override {
    check_shared_line(row, "load_matrices");
    MatrixLoad mine{r, row};
    fibers_.meet({"load_matrices", transposed ? MatrixLoad::transposed : MatrixLoad::plain}, &mine);
  }
  void multiply_fragments(float* c, const unsigned* a, unsigned b0, unsigned b1, bool is_bfloat) override {
    Fragments mine{c, {a[0], a[1], a[2], a[3]}, {b0, b1}};
    fibers_.meet({"multiply_fragments", is_bfloat ? Fragments::multiply_bfloats : Fragments::multiply_halves}, &mine);
  }

 private:
  static constexpr unsigned line_bytes = 16;

  // By value, so that the checks that pass can keep their arguments in registers.
  template <class... Args>
  [[noreturn, gnu::cold, gnu::noinline]] void stop(std::format_string<const Args&...> pattern, Args... args) {
    fibers_.stop(text("in thread {}, {}", thread.x, text<Args...>(pattern, args...)));
  }

  void run_block(const Emulation& emulation, const std::function<void()>& body) {
    shared_.reset(emulation.grid.shared_bytes);
    shared = shared_.start();
    std::optional<std::string> failure = fibers_.run_block(block_size.x, emulation.backwards, body);
    if (!failure && shared_.is_overrun()) failure = "a write is outside shared memory";
    if (failure) cuda::module::fail(Status::fault, "block ({}, {}, {}): {}", block.x, block.y, block.z, *failure);
  }

  void meet_warp(unsigned mask, const Meeting& meeting, void* offer) {
    if (mask != ~0U) stop("{} leaves lanes out of its mask", meeting.name);
    fibers_.meet(meeting, offer);
  }

  void check_shared_line(const void* address, const char* user) {
    if (!shared_.holds(address, line_bytes)) stop("an address of {} is outside shared memory", user);
    if (reinterpret_cast<uintptr_t>(address) % line_bytes != 0) stop("an address of {} is misaligned", user);
  }

  std::string describe_ranges() const {
    std::string all;
    for (const Range& range : ranges_) {
      all += text(" {} bytes {} at {};", range.bytes, range.written ? "written" : "read", range.start);
    }
    return all;
  }

  Fibers fibers_{thread.x};
  SharedMemory shared_;
  std::array<Copies, most_threads> copies_;
  std::span<const Range> ranges_;
  bool too_early_ = false;
};

// While it lives, a crash on this thread stops the emulator's kernel and not the process.
class CrashCatcher {
 public:
  explicit CrashCatcher(Emulator& emulator) {
    running = &emulator;
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;  // The handler never returns, so it must leave no signal blocked.
    for (size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &action, &earlier[i]);
  }
  CrashCatcher(const CrashCatcher&) = delete;
  CrashCatcher& operator=(const CrashCatcher&) = delete;
  ~CrashCatcher() {
    restore();
    running = nullptr;
  }

 private:
  static void restore() {
    for (size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &earlier[i], nullptr);
  }
  static void on_signal(int signal, siginfo_t* information, void* /*context*/) {
    if (running) running->crash(signal, information->si_addr);
    restore();  // Another thread has crashed, and now does so again.
  }

  static constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  static inline std::array<struct sigaction, signals.size()> earlier;
  static inline thread_local Emulator* running = nullptr;
};

}  // namespace

void emulate(const Entry& kernel, const Emulation& emulation) {
  static Emulator& emulator = *new Emulator;  // Never destroyed, as a static model may still have work at exit.
  const CrashCatcher catcher(emulator);
  emulator.run(kernel, emulation);
}

}  // namespace sprat::simulator
