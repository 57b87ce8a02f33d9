#include "tests/simulator/compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "backends/cuda/module/failure.hpp"
#include "backends/cuda/module/nvrtc.hpp"

namespace sprat::simulator {
namespace {

namespace fs = std::filesystem;
using cuda::module::Status;

// machine.hpp and builtins.cuh.
constexpr std::string_view prelude =
#include "simulator_prelude.inc"
    ;

fs::path cached(const std::string& key, std::string_view extension) {
  static const fs::path folder = cache_folder();
  return folder / text("{:016x}.{}", std::hash<std::string>{}(key), extension);
}

// A file that only this thread uses, and that goes when it is done.
class Scratch {
 public:
  Scratch(const fs::path& beside, std::string_view extension)
      : path_(text("{}.{}.{}.{}", beside.string(), getpid(), pthread_self(), extension)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

std::vector<std::string> compiler_command() {
  // The two sanitizers only trap, so they need no library. They see what `check_access` cannot: shared memory and
  // local arrays.
  std::vector<std::string> command{SPRAT_HOST_COMPILER,
                                   "-std=c++20",
                                   "-O1",
                                   "-w",
                                   "-pipe",
                                   "-shared",
                                   "-fPIC",
                                   "-fvisibility=hidden",
                                   "-fno-exceptions",
                                   "-fno-strict-aliasing",
                                   "-fno-math-errno",
                                   "-fsanitize=alignment,bounds",
                                   "-fsanitize-undefined-trap-on-error",
                                   "-nostdlib",
                                   "-fmax-errors=5"};
  if (__builtin_cpu_supports("avx2")) command.emplace_back("-march=x86-64-v3");
  return command;
}

bool succeeds(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(Status::fault, "cannot run {}: {}", command[0], std::generic_category().message(error));
  int status = 0;
  return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

void build(std::vector<std::string> command, const std::string& source, const fs::path& library) {
  const Scratch input(library, "cpp");
  const Scratch output(library, "so");
  const Scratch log(library, "log");
  std::ofstream(input.path()) << source;
  command.insert(command.end(), {input.path(), "-o", output.path(), "-lm", "-lgcc"});
  if (!succeeds(std::move(command), log.path())) {
    std::string messages;
    std::getline(std::ifstream(log.path()), messages, '\0');
    fail(Status::fault, "the host compiler rejects it:\n{}", messages);
  }
  fs::rename(output.path(), library);
}

}  // namespace

fs::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const fs::path base = cache ? fs::path(cache) : home ? fs::path(home) / ".cache" : fs::temp_directory_path();
  fs::path folder = base / "sprat" / "simulated-kernels";
  fs::create_directories(folder);
  return folder;
}

void check_with_nvrtc(int sm, const std::string& source) {
  const fs::path mark = cached(text("{} {} {}", cuda::module::nvrtc_version(), sm, source), "accepted");
  if (fs::exists(mark)) return;
  const cuda::module::Compiled compiled = cuda::module::compile_for(sm, source.c_str());
  if (compiled.spilled_bytes > 0) {
    fail(Status::fault, "it spills {} bytes beyond its {} registers", compiled.spilled_bytes, compiled.registers);
  }
  std::ofstream(mark) << text("{}: {} registers, {} bytes of stack\n", kernel_name(source), compiled.registers,
                              compiled.stack_bytes);
}

const Entry& load_for_cpu(const std::string& source) {
  const std::vector<std::string> command = compiler_command();
  const std::string whole =
      text("{}\n#line 1 \"kernel\"\n{}\nnamespace sprat::cuda {{ SPRAT_EXPORT_KERNEL(run) }}\n", prelude, source);
  std::string key = whole;
  for (const std::string& word : command) key += word;
  const fs::path library = cached(key, "so");
  if (!fs::exists(library)) build(command, whole, library);
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* entry = handle ? dlsym(handle, "sprat_kernel") : nullptr;
  if (!entry) fail(Status::fault, "{}", dlerror());
  return *static_cast<const Entry*>(entry);
}

std::string kernel_name(std::string_view source) {
  const std::string_view call = source.substr(0, source.rfind('('));
  const std::string_view statement = call.substr(call.find_last_of(";{\n") + 1);
  return std::string(statement.substr(std::min(statement.find_first_not_of(' '), statement.size())));
}

}  // namespace sprat::simulator
