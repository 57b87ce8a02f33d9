#include "backends/cpu/sweep.hpp"

#include <absl/strings/str_join.h>

#include <cstring>

#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

constexpr size_t most_stages = Link::longest_chain;
constexpr int64_t least_band_rows = 32;

class Chain {
 public:
  Chain(std::span<const Task* const> tasks, int64_t l2_bytes) {
    for (const Task* task : tasks) {
      stages_.push_back(std::static_pointer_cast<const Sweep>(task->link));
      own_scratch_bytes_ = std::max(own_scratch_bytes_, task->scratch_bytes);
    }
    rows_ = stages_.back()->target.rows;
    for (const auto& stage : stages_) {
      if (stage->target.rows == rows_) grain_ = std::max(grain_, stage->grain);
      least_rows_ = std::max(least_rows_, divide_up(stage->least_rows * rows_, stage->target.rows));
      cycles_ += stage->cycles;
      if (stage != stages_.back()) passed_bytes_ += stage->target.rows * row_bytes(*stage);
    }
    // The rest of L2 is for the weights, and for the two ends.
    const int64_t fitting = l2_bytes * 2 / 5 / divide_up(passed_bytes_, rows_);
    band_rows_ = std::max(fitting / grain_ * grain_, round_up(std::max(least_rows_, least_band_rows), grain_));
  }

  // Neighbouring parts both compute the rows under the windows at their border, and may be of unequal size.
  double waste(int64_t parts, int threads) const {
    double slowest = 0;
    for (int thread = 0; thread < threads; ++thread) {
      double cycles = 0;
      const Interval own = share_of(parts, thread, threads);
      for (int64_t part = own.begin; part < own.end; ++part) {
        const Stretches needed = needs(share_of(rows_, part, parts, grain_));
        for (size_t i = 0; i < stages_.size(); ++i) {
          cycles +=
              stages_[i]->cycles * static_cast<double>(needed[i].size()) / static_cast<double>(stages_[i]->target.rows);
        }
      }
      slowest = std::max(slowest, cycles);
    }
    return slowest * threads - cycles_;
  }

  // Returns whether the chain pays.
  bool share_among(int threads) {
    constexpr double cycles_a_fork = 2000;
    constexpr double cycles_a_byte = 0.25;  // To write it to shared memory and read it back, perhaps from another core.
    constexpr int most_parts_a_thread = 4;

    parts_ = threads;
    const double saved =
        cycles_a_byte * static_cast<double>(passed_bytes_) + cycles_a_fork * static_cast<double>(stages_.size() - 1);
    const bool is_tiny = parts_for(cycles_, rows_, 2) == 1;
    if (is_tiny || rows_ / parts_ < std::max(grain_, least_rows_) || waste(parts_, threads) > saved) return false;
    // More parts let a thread that is ahead help one that is held up.
    while (threads > 1 && parts_ < most_parts_a_thread * threads && rows_ / (2 * parts_) >= 2 * band_rows_ &&
           waste(2 * parts_, threads) < 0.01 * cycles_) {
      parts_ *= 2;
    }
    size_windows();
    return true;
  }

  int64_t parts() const { return parts_; }
  size_t scratch_bytes() const { return window_offsets_[stages_.size() - 1] + own_scratch_bytes_; }

  void run(int64_t part, std::byte* scratch) const {
    const size_t last = stages_.size() - 1;
    Stretches held{};  // The rows in each window, from its start.
    const Stop* stop = Stop::current();
    for_bands(part, [&](const Stretches& needed) {
      if (stop != nullptr && stop->is_due()) return;
      const float* source = nullptr;
      for (size_t i = 0; i < last; ++i) {
        const int64_t bytes = row_bytes(*stages_[i]);
        std::byte* window = scratch + window_offsets_[i];
        const Interval kept{needed[i].begin, std::clamp(held[i].end, needed[i].begin, needed[i].end)};
        const bool keeps = kept.size() > 0 && kept.begin >= held[i].begin;
        const bool slides = !keeps || needed[i].end - held[i].begin > window_rows_[i];
        if (keeps && slides) std::memmove(window, window + (kept.begin - held[i].begin) * bytes, kept.size() * bytes);
        held[i] = {slides ? needed[i].begin : held[i].begin, needed[i].end};
        auto* target = reinterpret_cast<float*>(window - held[i].begin * bytes);
        const Interval missing{keeps ? kept.end : kept.begin, needed[i].end};
        if (missing.size() > 0) stages_[i]->run(missing, {source, target}, scratch + window_offsets_[last]);
        source = target;
      }
      stages_[last]->run(needed[last], {source}, scratch + window_offsets_[last]);
    });
  }

 private:
  using Stretches = std::array<Interval, most_stages>;

  static int64_t row_bytes(const Sweep& stage) { return stage.target.columns * static_cast<int64_t>(sizeof(float)); }

  // The rows of each stage's target that these rows of the last depend on. Those that a stage has made for the band
  // before are still in its window, so need nothing of earlier stages.
  Stretches needs(Interval rows, const Stretches& before = {}) const {
    Stretches needed{};
    for (size_t i = stages_.size(); i-- > 0 && rows.size() > 0;) {
      const int64_t grain = stages_[i]->grain;
      rows = needed[i] = {rows.begin / grain * grain, round_up(rows.end, grain)};
      if (rows.begin >= before[i].begin) rows.begin = std::max(rows.begin, before[i].end);
      if (i > 0 && rows.size() > 0) rows = stages_[i]->reads(rows);
    }
    return needed;
  }

  template <class Body>
  void for_bands(int64_t part, Body body) const {
    const Interval rows = share_of(rows_, part, parts_, grain_);
    const int64_t bands = std::max<int64_t>(1, (rows.size() + band_rows_ / 2) / band_rows_);
    Stretches needed{};
    for (int64_t band = 0; band < bands; ++band) {
      needed = needs(share_of(rows.size(), band, bands, grain_).shifted(rows.begin), needed);
      body(needed);
    }
  }

  // Rows that one band leaves to the next must move to the front of a full window, so such a window gets more room.
  void size_windows() {
    constexpr int64_t spare_factor = 3;
    for (int64_t part = 0; part < parts_; ++part) {
      Stretches before{};
      for_bands(part, [&](const Stretches& needed) {
        for (size_t i = 0; i < stages_.size(); ++i) {
          const bool overlaps = needed[i].begin < before[i].end;
          window_rows_[i] = std::max(window_rows_[i], needed[i].size() * (overlaps ? spare_factor : 1));
        }
        before = needed;
      });
    }
    for (size_t i = 0; i + 1 < stages_.size(); ++i) {
      window_rows_[i] = std::min(window_rows_[i], stages_[i]->target.rows);
      window_offsets_[i + 1] =
          window_offsets_[i] + Scratch::bytes_for<std::byte>(window_rows_[i] * row_bytes(*stages_[i]));
    }
  }

  std::vector<std::shared_ptr<const Sweep>> stages_;
  size_t own_scratch_bytes_ = 0;
  int64_t rows_ = 0;  // These three count rows of the last stage.
  int64_t grain_ = 1;
  int64_t least_rows_ = 1;
  int64_t passed_bytes_ = 0;
  double cycles_ = 0;
  int64_t band_rows_ = 0;
  int64_t parts_ = 1;
  std::array<int64_t, most_stages> window_rows_{};
  std::array<size_t, most_stages> window_offsets_{};  // The last is where the stages' own scratch begins.
};

}  // namespace

Link::Matrix matrix_of(const View& view, const Extents& order, int64_t columns) {
  const auto bytes = static_cast<int64_t>(columns * size_of(view.element));
  const bool is_whole = view.offset == 0 && view.is_dense(order) && bytes % sizeof(float) == 0;
  return {is_whole ? view.buffer : nullptr, view.count() / std::max<int64_t>(columns, 1),
          divide_up(bytes, sizeof(float))};
}

View as_rows(const View& view, const Extents& order) {
  const int64_t columns = order.empty() ? 1 : view.extents[order.back()];
  const int64_t rows = view.count() / columns;
  return view.as({{rows, columns},
                  {rows == 1 ? columns : view.permuted(order).reshaped({rows, columns}).value().strides[0], 1},
                  view.offset});
}

Task sweep_task(Task description, std::shared_ptr<const Sweep> sweep) {
  description.run = [rows = sweep.get()](const Workspace& workspace) {
    parallel(workspace.executor, rows->cycles, rows->target.rows / rows->grain, [&](Interval share, int thread) {
      rows->run({share.begin * rows->grain, share.end * rows->grain}, {}, workspace.scratch(thread));
    });
  };
  description.link = std::move(sweep);
  return description;
}

std::optional<Task> chain_task(std::span<const Task* const> tasks, int64_t l2_bytes, int threads) {
  Chain chain(tasks, l2_bytes);
  if (!chain.share_among(threads)) return std::nullopt;
  Task task{.scratch_bytes = chain.scratch_bytes()};
  std::vector<std::string> precisions;
  for (const Task* stage : tasks) {
    precisions.push_back(stage->precision.empty() ? precision_name(Element::f32) : stage->precision);
    task.kernel += (task.kernel.empty() ? "" : " > ") + stage->kernel;
    task.flops += stage->flops;
  }
  const bool is_uniform = std::ranges::count(precisions, precisions.front()) == std::ssize(precisions);
  task.precision = is_uniform ? precisions.front() : absl::StrJoin(precisions, " > ");
  task.run = [chain = std::move(chain)](const Workspace& workspace) {
    workspace.executor.parallel_for(chain.parts(),
                                    [&](int64_t part, int thread) { chain.run(part, workspace.scratch(thread)); });
  };
  return task;
}

}  // namespace sprat::cpu
