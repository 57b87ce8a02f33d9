// How many cores the process may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace sprat::cpu {

// The least quota, rounded up to whole cores, of the process's cgroups (v1 and v2) and of those around them. `root` is
// the folder that holds /proc and the mounts.
std::optional<int64_t> quota_in_cores(const std::filesystem::path& root);

// By its affinity and that quota.
int usable_cores();

}  // namespace sprat::cpu
