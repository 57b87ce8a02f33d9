// Compiles a kernel's source with NVRTC, and reads ptxas's report.
#include "backends/cuda/module/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "backends/cuda/module/failure.hpp"

namespace sprat::cuda::module {
namespace {

void check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? Status::no_memory : Status::fault, "NVRTC failed: {}",
       nvrtcGetErrorString(result));
}

// The newest architecture that NVRTC knows and whose code this GPU can run.
int architecture_for(int sm) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  int newest = oldest_sm;
  for (const int architecture : known) {
    if (architecture <= sm) newest = std::max(newest, architecture);
  }
  return newest;
}

// Text comes with its closing zero.
std::string read(nvrtcProgram program, auto get_size, auto get) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, 0);
  check(get(program, bytes.data()));
  return bytes;
}

// The report has a line for each function that was not inlined.
int largest_number_before(const std::string& report, std::string_view words) {
  int largest = 0;
  for (size_t end = report.find(words); end != std::string::npos; end = report.find(words, end + 1)) {
    const size_t start = report.find_last_not_of("0123456789", end - 1) + 1;
    if (start < end) largest = std::max(largest, std::stoi(report.substr(start, end - start)));
  }
  return largest;
}

}  // namespace

Compiled compile_for(int sm, const char* source) {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source, "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);

  const int architecture = architecture_for(sm);
  const bool exact = architecture == sm;
  const std::string target = text("--gpu-architecture={}_{}", exact ? "sm" : "compute", architecture);
  // `minimal` saves parsing the declarations of textures and of the runtime's API.
  const char* const options[] = {target.c_str(), "--std=c++20", "--device-as-default-execution-space", "--minimal",
                                 "--ptxas-options=-v"};
  const nvrtcResult result = nvrtcCompileProgram(program, std::size(options), options);
  const std::string log = read(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  if (result != NVRTC_SUCCESS) {
    fail(Status::fault, "NVRTC cannot compile a kernel ({}):\n{}", nvrtcGetErrorString(result), log.c_str());
  }
  if (!exact) return {.code = read(program, nvrtcGetPTXSize, nvrtcGetPTX)};
  return {.code = read(program, nvrtcGetCUBINSize, nvrtcGetCUBIN),
          .registers = largest_number_before(log, " registers"),
          .spilled_bytes = largest_number_before(log, " bytes spill stores"),
          .stack_bytes = largest_number_before(log, " bytes stack frame")};
}

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  return text("{}.{}", major, minor);
}

}  // namespace sprat::cuda::module
