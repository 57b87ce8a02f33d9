// Disks that fill up, and processes that are killed, in the midst of a write.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sprat/inside.hpp>
#include <sprat/quantize.hpp>

#include "tests/api/models.hpp"
#include "tests/api/networks.hpp"
#include "tests/api/service_models.hpp"

namespace sprat::test {
namespace {

namespace fs = std::filesystem;

// While it lives, a write that takes a file beyond 1000 bytes calls `handler`, and fails.
class SmallFiles {
 public:
  explicit SmallFiles(void (*handler)(int)) : usual_handler_(std::signal(SIGXFSZ, handler)) {
    getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit small{1000, usual_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  SmallFiles(const SmallFiles&) = delete;
  SmallFiles& operator=(const SmallFiles&) = delete;
  ~SmallFiles() {
    setrlimit(RLIMIT_FSIZE, &usual_);
    std::signal(SIGXFSZ, usual_handler_);
  }

 private:
  void (*usual_handler_)(int);
  rlimit usual_{};
};

// Gives `harm` each call that writes a file, and checks that the file's older self is all that is left.
void harm_each_write(const std::function<void(const std::function<void()>& write)>& harm) {
  const TemporaryFolder inputs;
  const fs::path onnx = inputs / "model.onnx";
  const Builder graph = transformer();
  graph.save(onnx);
  Options options = on_threads(1);
  options.saveable = true;
  const Model model = graph.compile(options);
  QuantizeOptions dynamic;
  dynamic.mode = QuantizeMode::dynamic_int8;
  dynamic.threads = 1;

  const std::pair<std::string, std::function<void(const fs::path&)>> writers[] = {
      {"built.onnx", [&](auto& file) { graph.save(file); }},
      {"saved.sprat", [&](auto& file) { model.save(file); }},
      {"compiled.sprat", [&](auto& file) { compile(onnx, file, options); }},
      {"optimized.onnx", [&](auto& file) { write_optimized(onnx, file); }},
      {"quantized.onnx", [&](auto& file) { quantize(onnx, file, dynamic); }},
      {"tensor.npy", [](auto& file) { write(file, rows_of_noise(4)); }},
      {"tensor.pb", [](auto& file) { write(file, rows_of_noise(4)); }}};
  for (const auto& writer : writers) {
    INFO(writer.first);
    const TemporaryFolder outputs;
    const fs::path file = outputs.write(writer.first, "old");
    harm([&] { writer.second(file); });
    CHECK(std::vector<fs::path>(fs::directory_iterator(file.parent_path()), {}) == std::vector{file});
    CHECK(file_size(file) == 3);
    writer.second(file);
    CHECK(file_size(file) > 1000);
  }
}

TEST_CASE("a full disk gives an error, and leaves the old file", "[faults]") {
  harm_each_write([](const auto& write) {
    check_error(ErrorCode::io, "cannot write the file: File too large", [&] {
      const SmallFiles full(SIG_IGN);
      write();
    });
  });
}

TEST_CASE("a kill in the midst of a write leaves the old file, and no other", "[faults]") {
  harm_each_write([](const auto& write) {
    const pid_t child = fork();
    if (child == 0) {
      const SmallFiles fatal([](int) { std::raise(SIGKILL); });
      [&]() noexcept { write(); }();
      _exit(0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
  });
}

}  // namespace
}  // namespace sprat::test
