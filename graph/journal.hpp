// What the passes did to a model's graphs, and what they declined to do.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/folding/fold.hpp"

namespace sprat {

using Names = std::set<std::string, std::less<>>;

struct Journal {
  struct Refusal {
    std::string_view rule;  // Or pass.
    std::string origin;     // The file's node at which it declined.
    std::string_view reason;
  };

  std::map<std::string_view, int64_t> rewrites;  // How often each rule applied.
  std::vector<Refusal> refusals;
};

struct PassContext {
  const Names& disabled;
  Journal& journal;
  Multiplier multiply;  // May be null.
};

// How `disabled` names a rule: "scale-into-weights" for "scale into weights", and "gelu" for "GELU".
std::string switch_name(std::string_view rule);

}  // namespace sprat
