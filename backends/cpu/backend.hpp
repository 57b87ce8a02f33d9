// The CPU as a backend.
#pragma once

#include <memory>

#include "backends/backend.hpp"
#include "backends/cpu/cpu.hpp"
#include "backends/options.hpp"

namespace sprat::cpu {

class Weights;

class PackingBackend : public Backend {
 public:
  virtual Weights& weights() = 0;
};

// The executor packs weights, and must outlive the backend.
std::unique_ptr<PackingBackend> make_backend(const Cpu& cpu, Executor& executor, Names disabled = {},
                                             Element precision = Element::f32);

// What `disabled` can name: each kernel, and "cpu-kernels" for all. References run in their place.
Names names_to_disable();

}  // namespace sprat::cpu
