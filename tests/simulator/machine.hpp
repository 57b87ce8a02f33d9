// What a kernel that was compiled for the CPU asks of the emulator. Kernels are compiled with this text ahead of them,
// so it has no standard headers.
#pragma once

namespace sprat::simulator {

struct Index {
  unsigned x, y, z;
};

// Calls that threads make together take the line that they are on, since all must be on the same.
class Machine {
 public:
  // Of the thread that is running.
  Index thread{};
  Index block{};
  Index block_size{};
  Index grid_size{};
  void* shared = nullptr;

  virtual void await_earlier_kernels() = 0;
  virtual void check_access(const void* address, unsigned bytes, unsigned alignment, bool written) = 0;

  virtual void sync_block(int line) = 0;
  virtual void sync_warp(unsigned mask, int line) = 0;
  virtual unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned source, int line) = 0;
  virtual unsigned ballot(unsigned mask, bool vote, int line) = 0;

  virtual void copy16_async(void* to, const void* from, bool valid) = 0;
  virtual void commit_copies() = 0;
  virtual void await_copies(int pending) = 0;
  virtual void load_matrices(unsigned* r, const void* row, bool transposed) = 0;
  virtual void multiply_fragments(float* c, const unsigned* a, unsigned b0, unsigned b1, bool is_bfloat) = 0;

 protected:
  ~Machine() = default;
};

// What a compiled kernel exports, under the name `sprat_kernel`.
struct Entry {
  Machine** machine;
  void (*run_thread)(const void* arguments);
  unsigned long argument_bytes;
};

}  // namespace sprat::simulator
