// Small networks for the tests of the runtime. They share kernels, which keeps compilation short.
#pragma once

#include "ops/algebra/matmul.hpp"
#include "ops/reductions/normalize.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {

inline Options on_gpu(Options options = {}) {
  options.threads = 2;
  options.place = Place::gpu;
  return options;
}

inline constexpr int64_t features = 16;

inline Value any_rows(Builder& b) { return b.input({Dim::symbol("rows"), features}); }
inline Tensor rows(int64_t count, uint64_t seed = 1) { return Random(seed).tensor({count, features}); }

// Two branches that meet again, of library calls and kernels of our own.
inline Value forked(Builder& b) {
  const Value x = any_rows(b);
  const Value left = emit(Softmax{1}, {relu(b.linear(x, features) + b.weights({features}))});
  const Value right = emit(Softmax{1}, {b.linear(emit(Normalize{1, 1e-5F}, {x}), features)});
  return b.linear(left + right, features);
}

// A convolution with a bias and a ReLU, which cuDNN can fuse.
inline Value convolution(Builder& b) { return relu(b.conv(b.input({2, 16, 7, 9}), 24) + b.weights({24, 1, 1})); }
inline Tensor image(uint64_t seed = 1) { return Random(seed).tensor({2, 16, 7, 9}); }

// Without a profile, which has a graph of its own.
inline void check_run(const Subject& subject, const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> got = subject.run(inputs);
  const std::vector<Tensor> wanted = subject.reference(inputs);
  for (size_t i = 0; i < got.size(); ++i) check_close(got[i], wanted[i], 1e-4);
}

}  // namespace sprat::test
