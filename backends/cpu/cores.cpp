// Finds the process's cgroups through /proc/self/cgroup and /proc/self/mountinfo, and reads their quotas.
#include "backends/cpu/cores.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>
#include <vector>

#include "backends/executor.hpp"

namespace sprat::cpu {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::string_view>;

// A hierarchy that can hold CPU quotas, of which the group `group` is seen at `point`.
struct Mount {
  bool is_v2 = false;
  Path group;
  Path point;
};

bool names_cpu(std::string_view list) { return std::ranges::count(Words(absl::StrSplit(list, ',')), "cpu") > 0; }

Path unescaped(std::string_view field) {
  std::string path;
  return absl::CUnescape(field, &path) ? path : std::string(field);
}

// A line is "ID PARENT DEVICE GROUP POINT OPTIONS... - TYPE SOURCE CONTROLLERS".
std::vector<Mount> cgroup_mounts(const Path& root) {
  std::vector<Mount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const Words words = absl::StrSplit(line, ' ');
    if (words.size() < 10) continue;
    const std::string_view type = words[words.size() - 3];
    if (type == "cgroup2" || (type == "cgroup" && names_cpu(words.back()))) {
      mounts.push_back({type == "cgroup2", unescaped(words[3]), root / unescaped(words[4]).relative_path()});
    }
  }
  return mounts;
}

// The folders of a group and of those around it, as far as the mount shows them.
std::vector<Path> folders_of(const Path& group, const Mount& mount) {
  const Path inside = group.lexically_relative(mount.group);
  if (inside.empty() || *inside.begin() == "..") return {};
  std::vector<Path> folders{mount.point};
  for (const Path& name : inside) folders.push_back(folders.back() / name);
  return folders;
}

// Without a quota, v2 says "max" and v1 says -1.
std::optional<int64_t> quota_in(const Path& folder, bool is_v2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_v2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(divide_up(quota, period)) : std::nullopt;
}

}  // namespace

std::optional<int64_t> quota_in_cores(const Path& root) {
  const std::vector<Mount> mounts = cgroup_mounts(root);
  std::optional<int64_t> least;
  std::ifstream file(root / "proc/self/cgroup");
  // A line is "ID:CONTROLLERS:GROUP". That of v2 names no controllers.
  for (std::string line; std::getline(file, line);) {
    const Words words = absl::StrSplit(line, absl::MaxSplits(':', 2));
    for (const Mount& mount : mounts) {
      if (words.size() < 3 || !(mount.is_v2 ? words[1].empty() : names_cpu(words[1]))) continue;
      for (const Path& folder : folders_of(words[2], mount)) {
        if (const auto quota = quota_in(folder, mount.is_v2)) least = std::min(*quota, least.value_or(*quota));
      }
    }
  }
  return least;
}

int usable_cores() {
  cpu_set_t allowed;
  const int64_t cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  return static_cast<int>(std::max<int64_t>(std::min(cores, quota_in_cores("/").value_or(cores)), 1));
}

}  // namespace sprat::cpu
