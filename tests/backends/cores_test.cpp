// Quotas, read from made-up cgroup files.
#include "backends/cpu/cores.hpp"

#include <sched.h>

#include <catch2/catch_test_macros.hpp>
#include <future>
#include <map>

#include "tests/support/folder.hpp"

namespace sprat::cpu {
namespace {

using Files = std::map<std::string, std::string>;

const std::string disk = "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n";
const std::string v2 = disk + "30 22 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

// With -1 for none.
int64_t quota(const std::string& mounts, const std::string& groups, Files files) {
  const test::Folder root;
  files.insert({{"proc/self/mountinfo", mounts}, {"proc/self/cgroup", groups}});
  for (const auto& [name, contents] : files) root.write(name, contents);
  return quota_in_cores(root.path()).value_or(-1);
}

TEST_CASE("the quota is the least of a v2 cgroup's and those around it", "[cores]") {
  CHECK(quota(v2, "0::/\n", {{"cg/cpu.max", "250000 100000\n"}}) == 3);
  CHECK(quota(v2, "0::/\n", {{"cg/cpu.max", "1000 100000\n"}}) == 1);
  CHECK(quota(v2, "0::/\n", {{"cg/cpu.max", "max 100000\n"}}) == -1);
  const Files nested{{"cg/pods/cpu.max", "800000 100000\n"},
                     {"cg/pods/a:b/cpu.max", "200000 50000\n"},
                     {"cg/pods/a:b/app/cpu.max", "max 100000\n"},
                     {"cg/pods/other/cpu.max", "100000 100000\n"}};
  CHECK(quota(v2, "0::/pods/a:b/app\n", nested) == 4);
  CHECK(quota(v2, "0::/pods\n", nested) == 8);
}

TEST_CASE("a v1 quota is found under a mount that shows only part of the hierarchy", "[cores]") {
  const std::string mounts = v2 +
                             "31 22 0:27 /box\\040a /set rw - cgroup cgroup rw,cpuset\n"
                             "32 22 0:28 /box\\040a /cpu,cpuacct rw master:9 - cgroup cgroup rw,cpu,cpuacct\n";
  Files files;
  for (const auto& [folder, micros] : Files{
           {"cpu,cpuacct", "600000"}, {"cpu,cpuacct/free", "-1"}, {"cpu,cpuacct/tight", "200000"}, {"set", "100000"}}) {
    files.insert({{folder + "/cpu.cfs_quota_us", micros}, {folder + "/cpu.cfs_period_us", "100000"}});
  }
  const auto quota_of = [&](const std::string& group) {
    return quota(mounts, "5:cpuset:/box a/tight\n4:cpu,cpuacct:" + group + "\n0::/\n", files);
  };
  CHECK(quota_of("/box a") == 6);
  CHECK(quota_of("/box a/free") == 6);
  CHECK(quota_of("/box a/tight") == 2);
  CHECK(quota_of("/elsewhere") == -1);
}

TEST_CASE("missing and malformed cgroup files set no quota", "[cores]") {
  CHECK(quota("", "", {}) == -1);
  CHECK(quota("nonsense\n\n" + v2, "nonsense\n0::/gone\n", {{"cg/cpu.max", "5 0"}}) == -1);
}

TEST_CASE("the count of cores follows the affinity", "[cores]") {
  const auto on_one_core = [] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 ? usable_cores() : -1;
  };
  CHECK(std::async(std::launch::async, on_one_core).get() == 1);
}

}  // namespace
}  // namespace sprat::cpu
