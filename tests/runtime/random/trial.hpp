// Loads a script in a random way, checks its runs against the oracle, and shrinks one that fails.
#pragma once

#include "backends/options.hpp"
#include "tests/runtime/random/script.hpp"
#include "tests/support/folder.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {

struct Way {
  static Way on_cpu(Random& random);
  static Way on_gpu(Random& random);

  const char* isa = "avx512";  // At most.
  Options options;
  bool is_compiled = false;   // For the CPU, whatever it then runs on.
  bool gives_memory = false;  // For the outputs.
};

// What a series of trials has met.
struct Tally {
  Names rules;
  Names kernels;
  int64_t runs = 0;
  int64_t runs_with_slack = 0;
};

class Trials {
 public:
  // Empty if there is no fault. Otherwise it lists the smallest part of the script that has one.
  std::string check(const Script& script, const Way& way);

  const Tally& tally() const { return tally_; }

 private:
  std::string fault_of(const Script& script, const Way& way);
  Script shrunk(Script script, const Way& way);

  Folder folder_;
  Tally tally_;
};

}  // namespace sprat::test
