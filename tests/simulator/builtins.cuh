// CUDA's built-in names and those of device/primitives.cuh, for a host compiler. It follows machine.hpp, ahead of each
// kernel's source. Standard headers would triple the time that a kernel takes to compile.

static sprat::simulator::Machine* sprat_machine;

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx (sprat_machine->thread)
#define blockIdx (sprat_machine->block)
#define blockDim (sprat_machine->block_size)
#define gridDim (sprat_machine->grid_size)

// The last line of each kernel's source.
#define SPRAT_EXPORT_KERNEL(kernel)                                                                          \
  template <class Arguments>                                                                                 \
  Arguments sprat_argument_of(void (*)(Arguments));                                                          \
  using SpratArguments = decltype(sprat_argument_of(kernel));                                                \
  extern "C" __attribute__((visibility("default"))) const sprat::simulator::Entry sprat_kernel{              \
      &sprat_machine, [](const void* arguments) { kernel(*static_cast<const SpratArguments*>(arguments)); }, \
      sizeof(SpratArguments)};

// Mathematics

#define SPRAT_UNARY(name)                                          \
  inline float name##f(float x) { return __builtin_##name##f(x); } \
  inline float name(float x) { return __builtin_##name##f(x); }    \
  inline double name(double x) { return __builtin_##name(x); }
#define SPRAT_BINARY(name)                                                     \
  inline float name##f(float a, float b) { return __builtin_##name##f(a, b); } \
  inline float name(float a, float b) { return __builtin_##name##f(a, b); }    \
  inline double name(double a, double b) { return __builtin_##name(a, b); }
#define SPRAT_INTEGER(T)                           \
  inline T min(T a, T b) { return a < b ? a : b; } \
  inline T max(T a, T b) { return a > b ? a : b; }

// clang-format off
SPRAT_UNARY(fabs) SPRAT_UNARY(floor) SPRAT_UNARY(ceil) SPRAT_UNARY(trunc) SPRAT_UNARY(round) SPRAT_UNARY(rint)
SPRAT_UNARY(nearbyint) SPRAT_UNARY(sqrt) SPRAT_UNARY(cbrt) SPRAT_UNARY(erf) SPRAT_UNARY(erfc)
SPRAT_UNARY(exp) SPRAT_UNARY(exp2) SPRAT_UNARY(expm1) SPRAT_UNARY(log) SPRAT_UNARY(log2) SPRAT_UNARY(log1p)
SPRAT_UNARY(sin) SPRAT_UNARY(cos) SPRAT_UNARY(tan) SPRAT_UNARY(asin) SPRAT_UNARY(acos) SPRAT_UNARY(atan)
SPRAT_UNARY(sinh) SPRAT_UNARY(cosh) SPRAT_UNARY(tanh) SPRAT_UNARY(asinh) SPRAT_UNARY(acosh) SPRAT_UNARY(atanh)
SPRAT_BINARY(fmin) SPRAT_BINARY(fmax) SPRAT_BINARY(fmod) SPRAT_BINARY(pow) SPRAT_BINARY(copysign) SPRAT_BINARY(atan2)
SPRAT_INTEGER(int) SPRAT_INTEGER(unsigned) SPRAT_INTEGER(long long) SPRAT_INTEGER(unsigned long long)
// clang-format on
#undef SPRAT_UNARY
#undef SPRAT_BINARY
#undef SPRAT_INTEGER

                            inline float min(float a, float b) {
  return fminf(a, b);
}
inline float max(float a, float b) { return fmaxf(a, b); }
inline int abs(int x) { return __builtin_abs(x); }
inline long long llabs(long long x) { return __builtin_llabs(x); }
inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool signbit(double x) { return __builtin_signbit(x); }

// As on a GPU, the product's rounding makes the error grow with the argument.
inline float __expf(float x) { return exp2f(x * 1.44269504F); }
inline float __logf(float x) { return log2f(x) * 0.69314718F; }
inline float __log2f(float x) { return log2f(x); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126F ? a * copysignf(0, b) : a / b; }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }

// Threads together

inline void __syncthreads(int line = __builtin_LINE()) { sprat_machine->sync_block(line); }
inline void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE()) { sprat_machine->sync_warp(mask, line); }

// `source` counts from the start of the caller's group of `width` lanes. Beyond the group, a lane gets its own value.
template <class T>
T sprat_shuffle(unsigned mask, T value, unsigned source, unsigned width, int line) {
  const unsigned lane = threadIdx.x % 32;
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = sprat_machine->shuffle(mask, bits, source < width ? lane / width * width + source : lane, line);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}
template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32, int line = __builtin_LINE()) {
  return sprat_shuffle(mask, value, source & (width - 1), width, line);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32, int line = __builtin_LINE()) {
  return sprat_shuffle(mask, value, threadIdx.x % width ^ flip, width, line);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32, int line = __builtin_LINE()) {
  return sprat_shuffle(mask, value, threadIdx.x % width + by, width, line);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32, int line = __builtin_LINE()) {
  return sprat_shuffle(mask, value, threadIdx.x % width - by, width, line);
}
inline unsigned __ballot_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
  return sprat_machine->ballot(mask, vote != 0, line);
}
inline int __any_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
  return __ballot_sync(mask, vote, line) != 0;
}
inline int __all_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
  return __ballot_sync(mask, vote, line) == mask;
}

// device/primitives.cuh

inline void await_earlier_kernels() { sprat_machine->await_earlier_kernels(); }

template <class T>
T read_global(const T* from) {
  sprat_machine->check_access(from, sizeof(T), alignof(T), false);
  return *from;
}
template <class T>
void write_global(T* to, const T& value) {
  sprat_machine->check_access(to, sizeof(T), alignof(T), true);
  *to = value;
}

inline void* shared_memory() { return sprat_machine->shared; }

inline unsigned short float_to_half(float x) {
  return x != x ? 0x7FFF : __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}
inline float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short float_to_bfloat(float x) {
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline void copy16_async(void* to, const void* from, bool valid) { sprat_machine->copy16_async(to, from, valid); }
inline void commit_copies() { sprat_machine->commit_copies(); }
template <int Pending>
void await_copies() {
  sprat_machine->await_copies(Pending);
}

template <bool Transposed>
void load_matrices(unsigned (&r)[4], const void* row) {
  sprat_machine->load_matrices(r, row, Transposed);
}
template <bool IsBfloat>
void multiply_fragments(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  sprat_machine->multiply_fragments(c, a, b0, b1, IsBfloat);
}
