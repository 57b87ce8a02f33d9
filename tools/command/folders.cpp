// Runs a model on one sample after another, while other threads read those that follow.
#include "folders.hpp"

#include <algorithm>
#include <deque>
#include <future>

#include "interruption.hpp"
#include "json.hpp"
#include "progress.hpp"
#include "samples.hpp"
#include "text.hpp"
#include "timing.hpp"

namespace sprat::command {
namespace {

// Decoding a photo can take longer than a run, so several are read at once. Each takes memory.
constexpr size_t most_read_ahead = 8;

class FolderRun {
 public:
  FolderRun(const Model& model, const Feed& shared, const Results& results, const Request& request)
      : model_(model),
        shared_(shared),
        results_(results),
        request_(request),
        listing_(list_samples(model.inputs(), shared, request)),
        progress_(listing_.samples.size(), !request.verbose) {
    for (const auto& [name, sample] : listing_.samples) width_ = std::clamp(name.size(), width_, widest_column);
    if (!request.output_folder.empty()) Staging{request.output_folder};  // Fails now, and not once for each sample.
  }

  void run_until_interrupted() {
    const size_t read_ahead = std::min<size_t>(model_.threads(), most_read_ahead);
    std::deque<std::future<Feed>> feeds;
    auto unread = listing_.samples.begin();
    for (const auto& [name, sample] : listing_.samples) {
      if (Interruption::has_come()) break;
      progress_.show(done_ + failed_);
      for (; unread != listing_.samples.end() && feeds.size() <= read_ahead; ++unread) {
        feeds.push_back(
            std::async(std::launch::async, read_sample, shared_, std::cref(unread->second), request_.image));
      }
      try {
        run_sample(name, feeds.front().get());
      } catch (const std::exception& error) {
        if (done_ == 0 && dynamic_cast<const LabelsError*>(&error)) throw;  // The labels are at fault, not the sample.
        report_failure(name, reason_for(error));
      }
      feeds.pop_front();
      flush_output();
    }
  }

  bool has_failures() const { return failed_ > 0; }
  double run_ms() const { return run_ms_; }

  std::string summary() const {
    const size_t left = listing_.samples.size() - done_ - failed_;
    const std::string counts = text("{} done, {} failed, {} skipped", done_, failed_, listing_.skipped);
    return left == 0 ? counts : text("{}; interrupted with {} left", counts, left);
  }

 private:
  void run_sample(const std::string& name, const Feed& feed) {
    const auto files = results_.files(name + (listing_.has_folder_for_each ? "/" : "."));
    for (const auto& file : files) {
      const auto id = id_of(file);
      if (id && listing_.inputs.contains(*id)) fail("its output {} would overwrite an input", file.string());
    }
    const Stopwatch running;
    const Outputs outputs = model_.run(feed.inputs(), request_.run_options());
    run_ms_ += running.ms();
    progress_.hide();
    results_.deliver(outputs, files, name, width_);
    ++done_;
  }

  void report_failure(const std::string& name, std::string_view reason) {
    // A reader's error begins with its file's path, which says nothing new if the sample is that file.
    const std::string own_path = (shared_.folders()[0].path / name).string() + ": ";
    if (reason.starts_with(own_path)) reason.remove_prefix(own_path.size());
    progress_.hide();
    report(text("{}: {}", name, reason));
    if (request_.json) print(to_json(FailureReport{name, reason}));
    ++failed_;
  }

  const Model& model_;
  const Feed& shared_;
  const Results& results_;
  const Request& request_;
  Listing listing_;
  Progress progress_;
  size_t width_ = 0;  // Of the column of names.
  size_t done_ = 0;
  size_t failed_ = 0;
  double run_ms_ = 0;
};

}  // namespace

void run_folders(const Model& model, const Feed& feed, const Results& results, const Request& request, double load_ms) {
  const Stopwatch whole;
  FolderRun run(model, feed, results, request);
  const Interruption interruption;
  run.run_until_interrupted();
  if (request.time) report(text("{}, of {:.1f} ms for all files", describe_times(load_ms, run.run_ms()), whole.ms()));
  if (run.has_failures() && !Interruption::has_come()) fail("{}", run.summary());
  report(run.summary());
}

}  // namespace sprat::command
