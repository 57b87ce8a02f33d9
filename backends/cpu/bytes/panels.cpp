#include "backends/cpu/bytes/panels.hpp"

#include <numeric>

#include "backends/cpu/bytes/words.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

// The processor saturates the sum of two products, so two weights of one sign may add up to only this much.
constexpr int16_t pair_budget = 128;
// Inputs less 128, times weights whose magnitudes add up to this much, still fit in 16 bits.
constexpr int16_t run_budget = 255;
constexpr int64_t longest_run = 8;
constexpr int64_t most_extras_a_word = 4;  // Two weights of 255 take four pairs.
constexpr int64_t widest = GemmLeaves::max_panel_floats;

// Calls `body(words)` for each run of each segment.
template <class Body>
void for_runs(int64_t depth, int64_t segment_words, int64_t run, Body body) {
  for (int64_t start = 0; start < depth; start += segment_words) {
    for (int64_t word = 0; word < segment_words; word += run) {
      body(Interval{word, std::min(word + run, segment_words)}.shifted(start));
    }
  }
}

void write_origins(const int32_t* rows, int64_t count, int64_t width, int16_t* __restrict origins) {
  const auto* weights = reinterpret_cast<const int8_t*>(rows);
  std::fill_n(origins, 2 * width, 0);
  for (; count > 0; --count, weights += width * word_bytes) {
    for (int64_t i = 0; i < 2 * width; ++i) origins[i] -= 128 * (weights[2 * i] + weights[2 * i + 1]);
  }
}

// The rows that hold what a panel's own words cannot.
struct Extras {
  std::vector<int32_t> words;  // [rows][width]
  std::vector<BytePanel::Place> places;
};

// What is yet to be packed of one panel: [depth][width][4].
class Remainder {
 public:
  Remainder(const ByteWeights& weights, Interval channels, int64_t width, int64_t taps, int64_t segments, bool has_vnni)
      : width_(width),
        depth_(taps * divide_up(weights.terms / taps, word_bytes)),
        segment_words_(depth_ / segments),
        has_vnni_(has_vnni),
        values_(depth_ * width * word_bytes) {
    const int64_t inputs = weights.terms / taps;
    for (int64_t first = 0; first < inputs; first += word_bytes) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        int16_t* words = row(tap * (depth_ / taps) + first / word_bytes);
        for (int64_t i = 0; i < std::min(word_bytes, inputs - first); ++i) {
          for (int64_t column = 0; column < channels.size(); ++column) {
            words[column * word_bytes + i] =
                static_cast<int16_t>(weights(channels.begin + column, (first + i) * taps + tap));
          }
        }
      }
    }
  }

  void sum_columns(int32_t* sums) {
    std::array<uint32_t, widest * word_bytes> parts{};  // Sums wrap around.
    for (int64_t word = 0; word < depth_; ++word) {
      std::transform(row(word), row(word + 1), parts.begin(), parts.begin(), std::plus());
    }
    for (int64_t column = 0; column < width_; ++column) {
      const uint32_t* own = &parts[column * word_bytes];
      sums[column] = static_cast<int32_t>(std::accumulate(own, own + word_bytes, 0U));
    }
  }

  // A run takes a multiplication for each word, and one more. One that passes its budget leaves an extra row or two.
  int64_t cheapest_run() {
    constexpr int64_t cost_of_excess = 4;
    std::pair<int64_t, int64_t> best{std::numeric_limits<int64_t>::max(), 1};
    for (int64_t run = 1; !has_vnni_ && run <= longest_run; run *= 2) {
      int64_t cost = 0;
      for_runs(depth_, segment_words_, run,
               [&](Interval words) { cost += words.size() + 1 + (is_too_heavy(words) ? cost_of_excess : 0); });
      if (cost >= best.first) break;
      best = {cost, run};
    }
    return best.second;
  }

  void take_panel(int64_t run, int32_t* panel) {
    for_runs(depth_, segment_words_, run, [&](Interval words) { take(words, panel + words.begin * width_); });
  }

  Extras take_extras() {
    Extras extras;
    for (int64_t word = 0; word < depth_; ++word) {
      while (std::accumulate(row(word), row(word + 1), int16_t{0}, std::bit_or()) != 0) {
        take({word, word + 1}, &*extras.words.insert(extras.words.end(), width_, 0));
        extras.places.push_back(
            {static_cast<uint32_t>(word / segment_words_), static_cast<uint32_t>(word % segment_words_)});
      }
    }
    return extras;
  }

 private:
  int16_t* row(int64_t word) { return values_.data() + word * width_ * word_bytes; }

  bool is_too_heavy(Interval words) {
    std::array<int16_t, widest * word_bytes> magnitudes{};
    for (int64_t word = words.begin; word < words.end; ++word) {
      std::transform(row(word), row(word + 1), magnitudes.begin(), magnitudes.begin(),
                     [](int16_t weight, int16_t sum) { return std::max<int16_t>(weight, -weight) + sum; });
    }
    int16_t most = 0;
    for (int64_t i = 0; i < 2 * width_; ++i) most = std::max<int16_t>(most, magnitudes[2 * i] + magnitudes[2 * i + 1]);
    return most > run_budget;
  }

  // Each weight in turn gets as much as the budgets still allow.
  void take(Interval words, int32_t* target) {
    const auto within = [](int16_t weight, int16_t least, int16_t most) {
      return std::max(least, std::min(weight, most));
    };
    const int16_t own_budget = has_vnni_ ? run_budget + 1 : pair_budget;
    std::array<int16_t, 2 * widest> allowed;
    allowed.fill(has_vnni_ ? run_budget + 1 : run_budget);
    for (int64_t word = words.begin; word < words.end; ++word, target += width_) {
      int16_t* __restrict values = row(word);
      auto* __restrict taken = reinterpret_cast<int8_t*>(target);
      for (int64_t i = 0; i < 2 * width_; ++i) {
        int16_t left = allowed[i];
        const int16_t first = within(within(values[2 * i], -128, 127), -left, left);
        left -= std::max<int16_t>(first, -first);
        const int16_t paired = within(within(values[2 * i + 1], -128, 127), -own_budget - first, own_budget - first);
        const int16_t second = within(paired, -left, left);
        allowed[i] = left - std::max<int16_t>(second, -second);
        values[2 * i] -= taken[2 * i] = static_cast<int8_t>(first);
        values[2 * i + 1] -= taken[2 * i + 1] = static_cast<int8_t>(second);
      }
    }
  }

  int64_t width_;
  int64_t depth_;
  int64_t segment_words_;
  bool has_vnni_;
  std::vector<int16_t> values_;
};

class Packer {
 public:
  Packer(Device& device, const ByteWeights& weights, int64_t groups, int64_t taps, int64_t segments)
      : device_(device),
        weights_(weights),
        taps_(taps),
        segments_(segments),
        shape_{.depth = taps * divide_up(weights.terms / taps, word_bytes),
               .columns = weights.channels / groups,
               .lanes = device.cpu.gemm->lanes},
        groups_(groups) {
    const int64_t vectors = divide_up(shape_.columns, shape_.lanes);
    shape_.width = divide_up(vectors, divide_up(vectors, byte_sum_leaves(device.cpu.isa).most_vectors)) * shape_.lanes;
    panels_.resize(groups * shape_.count());
    extras_.resize(panels_.size());
  }

  BytePanels pack() && {
    const std::string format = text("{} words of {} in {} groups and {} segments",
                                    device_.cpu.has_vnni ? "VNNI" : "16-bit", shape_.width, groups_, segments_);
    // The panels' column sums follow the matrices. Each has two notes: its run, and the number of its extra rows.
    const int64_t count = std::ssize(panels_);
    const auto fill = [&](float* floats, std::span<float> notes) {
      for_panels([&](int64_t index) { fill_panel(index, floats, notes.subspan(2 * index)); });
    };
    const Packing& packing =
        weights_.pack(device_, format, {groups_ * shape_.floats() + count * shape_.width, 2 * panels_.size()}, fill);

    std::vector<int64_t> starts{0};  // Of each panel's supplement.
    for (int64_t index = 0; index < count; ++index) {
      const auto note = [&](int which, int64_t least, int64_t most) {
        return std::clamp(convert<int64_t>(packing.notes[2 * index + which]), least, most);
      };
      panels_[index] = {.words = words_in(packing.floats.data<float>(), index),
                        .column_sums = sums_in(packing.floats.data<float>(), index),
                        .extras = note(1, 0, most_extras_a_word * shape_.depth),
                        .run = note(0, 1, longest_run)};
      starts.push_back(starts.back() + round_up(supplement_words(index), shape_.lanes));
    }
    if (starts.back() > 0) pack_supplements(format, starts);
    weights_.tensor.evict();
    return {{shape_, &packing.buffer}, std::move(panels_)};
  }

 private:
  int64_t width_of(int64_t index) const { return shape_.width_of(index % shape_.count()); }
  int32_t* words_in(float* floats, int64_t index) const {
    const Panels matrix = shape_.at(floats + index / shape_.count() * shape_.floats());
    return reinterpret_cast<int32_t*>(matrix.panel(index % shape_.count()));
  }
  int32_t* sums_in(float* floats, int64_t index) const {
    return reinterpret_cast<int32_t*>(floats) + groups_ * shape_.floats() + index * shape_.width;
  }

  template <class Body>
  void for_panels(Body body) const {
    parallel(device_.executor, static_cast<double>(weights_.tensor.count()), std::ssize(panels_),
             [&](Interval some, int) {
               for (int64_t index = some.begin; index < some.end; ++index) body(index);
             });
  }

  Remainder whole_panel(int64_t index) const {
    const int64_t own = index % shape_.count();
    const Interval channels = shape_.columns_of({own, own + 1}).shifted(index / shape_.count() * shape_.columns);
    return {weights_, channels, width_of(index), taps_, segments_, device_.cpu.has_vnni};
  }

  void fill_panel(int64_t index, float* floats, std::span<float> notes) {
    Remainder rest = whole_panel(index);
    rest.sum_columns(sums_in(floats, index));
    const int64_t run = rest.cheapest_run();
    rest.take_panel(run, words_in(floats, index));
    extras_[index] = rest.take_extras();
    notes[0] = static_cast<float>(run);
    notes[1] = static_cast<float>(extras_[index].places.size());
  }

  // For a panel that a compiled file holds without its supplement. Its note may be wrong.
  Extras extras_anew(int64_t index) const {
    Remainder rest = whole_panel(index);
    rest.take_panel(panels_[index].run, std::vector<int32_t>(shape_.depth * width_of(index)).data());
    Extras extras = rest.take_extras();
    extras.places.resize(panels_[index].extras);
    extras.words.resize(panels_[index].extras * width_of(index));
    return extras;
  }

  // A panel's supplement holds its origins, then its extra rows, then their places.
  struct Supplement {
    int32_t* origins;
    int32_t* extras;
    BytePanel::Place* places;
  };

  int64_t origin_rows(int64_t index) const {
    if (device_.cpu.has_vnni) return 0;
    return segments_ * divide_up(shape_.depth / segments_, panels_[index].run) + panels_[index].extras;
  }
  int64_t supplement_words(int64_t index) const {
    return (origin_rows(index) + panels_[index].extras) * width_of(index) + 2 * panels_[index].extras;
  }
  Supplement supplement_at(float* floats, int64_t index) const {
    auto* origins = reinterpret_cast<int32_t*>(floats);
    int32_t* extras = origins + origin_rows(index) * width_of(index);
    return {origins, extras, reinterpret_cast<BytePanel::Place*>(extras + panels_[index].extras * width_of(index))};
  }

  void fill_supplement(int64_t index, Supplement supplement) {
    const BytePanel& panel = panels_[index];
    const int64_t width = width_of(index);
    const Extras extras =
        std::ssize(extras_[index].places) == panel.extras ? std::move(extras_[index]) : extras_anew(index);
    std::ranges::copy(extras.words, supplement.extras);
    std::ranges::copy(extras.places, supplement.places);
    if (device_.cpu.has_vnni) return;
    const auto add_origins = [&](const int32_t* rows, int64_t count) {
      write_origins(rows, count, width, reinterpret_cast<int16_t*>(supplement.origins));
      supplement.origins += width;
    };
    for_runs(shape_.depth, shape_.depth / segments_, panel.run,
             [&](Interval words) { add_origins(panel.words + words.begin * width, words.size()); });
    for (int64_t extra = 0; extra < panel.extras; ++extra) add_origins(supplement.extras + extra * width, 1);
  }

  void pack_supplements(const std::string& format, const std::vector<int64_t>& starts) {
    const auto fill = [&](float* floats, std::span<float>) {
      for_panels([&](int64_t index) { fill_supplement(index, supplement_at(floats + starts[index], index)); });
    };
    float* floats = weights_.pack(device_, "supplements of " + format, {starts.back()}, fill).floats.data<float>();
    for (int64_t index = 0; index < std::ssize(panels_); ++index) {
      const auto [origins, extras, places] = supplement_at(floats + starts[index], index);
      panels_[index].origins = reinterpret_cast<const int16_t*>(origins);
      panels_[index].extra_words = extras;
      panels_[index].extra_places = places;
    }
  }

  Device& device_;
  const ByteWeights& weights_;
  int64_t taps_;
  int64_t segments_;
  Panels shape_;
  int64_t groups_;
  std::vector<BytePanel> panels_;
  std::vector<Extras> extras_;  // By panel, from its packing until its supplement's.
};

}  // namespace

BytePanels pack_bytes(Device& device, const ByteWeights& weights, int64_t groups, int64_t taps, int64_t segments) {
  return Packer(device, weights, groups, taps, segments).pack();
}

}  // namespace sprat::cpu
