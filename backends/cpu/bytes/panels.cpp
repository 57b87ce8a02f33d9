#include "backends/cpu/bytes/panels.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <numeric>

#include "backends/cpu/bytes/words.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {

ByteWeights::ByteWeights(const ByteProduct& op, Facts inputs)
    : tensor(inputs[ByteProduct::weights].constant),
      channels(tensor.extents()[op.weights_axis()]),
      terms(tensor.count() / channels),
      data_(reinterpret_cast<const uint8_t*>(tensor.bytes())),
      channel_stride_(op.weights_axis() == 0 ? terms : 1),
      term_stride_(op.weights_axis() == 0 ? 1 : channels),
      flip_(tensor.element() == Element::i8 ? 0x80 : 0),
      zeros_(channels) {
  for (int64_t channel = 0; channel < channels; ++channel) {
    zeros_[channel] = std::clamp(inputs[ByteProduct::weight_zeros].constant.get<int16_t>(channel) + flip_, 0, 255);
  }
}

const Packing& ByteWeights::pack(Device& device, std::string_view format, Packing::Size size,
                                 Weights::Fill fill) const {
  const XXH64_hash_t zeros = XXH3_64bits(zeros_.data(), zeros_.size() * sizeof(int));
  return device.weights.pack(tensor, text("{} by {} less {:x}", format, term_stride_, zeros), size, fill);
}

namespace {

// 255 times this much still fits in 16 bits.
constexpr int16_t budget = 128;
constexpr int64_t longest_run = 8;
constexpr int64_t most_extras_a_word = 3;  // Two weights of 255 take four budgets.
constexpr int64_t widest = GemmLeaves::max_panel_vectors * 16;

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
    std::array<int32_t, widest * word_bytes> parts{};
    for (int64_t word = 0; word < depth_; ++word) {
      std::transform(row(word), row(word + 1), parts.begin(), parts.begin(), std::plus());
    }
    for (int64_t column = 0; column < width_; ++column) {
      sums[column] = std::accumulate(&parts[column * word_bytes], &parts[column * word_bytes] + word_bytes, 0U);
    }
  }

  // A run takes a multiplication for each word, and one more. One that passes its budget leaves an extra row or two.
  int64_t cheapest_run() {
    constexpr int64_t cost_of_excess = 4;
    std::pair<int64_t, int64_t> best{std::numeric_limits<int64_t>::max(), 1};
    for (int64_t run = 1; !has_vnni_ && run <= longest_run; run *= 2) {
      int64_t cost = 0;
      for_runs(run, [&](Interval words) { cost += words.size() + 1 + (passes_budget(words) ? cost_of_excess : 0); });
      if (cost >= best.first) break;
      best = {cost, run};
    }
    return best.second;
  }

  void take_panel(int64_t run, int32_t* panel) {
    for_runs(run, [&](Interval words) { take(words, panel + words.begin * width_); });
  }

  // Calls `add(place)` for each extra row, which gives where to write it.
  template <class Add>
  void take_extras(Add add) {
    for (int64_t word = 0; word < depth_; ++word) {
      while (std::accumulate(row(word), row(word + 1), int16_t{0}, std::bit_or()) != 0) {
        take({word, word + 1},
             add({static_cast<uint32_t>(word / segment_words_), static_cast<uint32_t>(word % segment_words_)}));
      }
    }
  }

 private:
  // For each sum of 16 bits, which has two weights of each word.
  using Totals = std::array<int16_t, 2 * widest>;

  int16_t* row(int64_t word) { return values_.data() + word * width_ * word_bytes; }

  template <class Body>
  void for_runs(int64_t run, Body body) {
    for (int64_t start = 0; start < depth_; start += segment_words_) {
      for (int64_t word = 0; word < segment_words_; word += run) {
        body(Interval{word, std::min(word + run, segment_words_)}.shifted(start));
      }
    }
  }

  bool passes_budget(Interval words) {
    Totals gains{};
    Totals losses{};
    int16_t most = 0;
    for (int64_t word = words.begin; word < words.end; ++word) {
      const int16_t* values = row(word);
      for (int64_t i = 0; i < 2 * width_; ++i) {
        gains[i] += std::max<int16_t>(values[2 * i], 0) + std::max<int16_t>(values[2 * i + 1], 0);
        losses[i] -= std::min<int16_t>(values[2 * i], 0) + std::min<int16_t>(values[2 * i + 1], 0);
        most = std::max({most, gains[i], losses[i]});
      }
    }
    return most > budget;
  }

  void take(Interval words, int32_t* target) {
    const std::span values(row(words.begin), row(words.end));
    auto* taken = reinterpret_cast<int8_t*>(target);
    for (size_t i = 0; i < values.size(); ++i)
      taken[i] = static_cast<int8_t>(std::clamp<int16_t>(values[i], -128, 127));
    if (!has_vnni_ && passes_budget(words)) keep_within_budget({taken, values.size()});
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int16_t>(values[i] - taken[i]);
  }

  void keep_within_budget(std::span<int8_t> weights) const {
    Totals gains{};
    Totals losses{};
    for (size_t start = 0; start < weights.size(); start += width_ * word_bytes) {
      for (int64_t i = 0; i < width_ * word_bytes; ++i) {
        int8_t& weight = weights[start + i];
        weight = static_cast<int8_t>(std::clamp<int>(weight, losses[i / 2] - budget, budget - gains[i / 2]));
        (weight > 0 ? gains : losses)[i / 2] += std::abs(weight);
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
        shape_(
            Panels::shaped(device.cpu, taps * divide_up(weights.terms / taps, word_bytes), weights.channels / groups)),
        groups_(groups) {
    shape_.width = std::min(shape_.width, byte_sum_leaves(device.cpu.isa).most_vectors * shape_.lanes);
    panels_.resize(groups * shape_.count());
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

    std::vector<int64_t> starts{0};  // Of each panel's extra rows, which their places follow.
    for (int64_t index = 0; index < count; ++index) {
      const auto note = [&](int which, int64_t least, int64_t most) {
        return std::clamp(convert<int64_t>(packing.notes[2 * index + which]), least, most);
      };
      panels_[index] = {.words = words_in(packing.floats.data<float>(), index),
                        .column_sums = sums_in(packing.floats.data<float>(), index),
                        .run = note(0, 1, longest_run),
                        .extras = note(1, 0, most_extras_a_word * shape_.depth)};
      starts.push_back(starts.back() + round_up(panels_[index].extras * (width_of(index) + 2), shape_.lanes));
    }
    if (starts.back() > 0) pack_extras(format, starts);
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

  void fill_panel(int64_t index, float* floats, std::span<float> notes) const {
    Remainder rest = whole_panel(index);
    rest.sum_columns(sums_in(floats, index));
    const int64_t run = rest.cheapest_run();
    rest.take_panel(run, words_in(floats, index));
    std::array<int32_t, widest> unused{};
    int64_t extras = 0;
    rest.take_extras([&](BytePanel::Place) { return ++extras, unused.data(); });
    notes[0] = static_cast<float>(run);
    notes[1] = static_cast<float>(extras);
  }

  // Their number is known only once the panels are packed, so this works them out again.
  void pack_extras(const std::string& format, const std::vector<int64_t>& starts) {
    const auto rows_in = [&](float* floats, int64_t index) {
      return reinterpret_cast<int32_t*>(floats) + starts[index];
    };
    const auto places_in = [&](float* floats, int64_t index) {
      return reinterpret_cast<BytePanel::Place*>(rows_in(floats, index) + panels_[index].extras * width_of(index));
    };
    const auto fill_extras = [&](float* floats, int64_t index) {
      Remainder rest = whole_panel(index);
      std::vector<int32_t> unused(shape_.depth * width_of(index));
      rest.take_panel(panels_[index].run, unused.data());
      int64_t extra = 0;
      rest.take_extras([&](BytePanel::Place place) {
        if (extra == panels_[index].extras) return unused.data();  // A file's note was wrong.
        places_in(floats, index)[extra] = place;
        return rows_in(floats, index) + extra++ * width_of(index);
      });
    };
    const auto fill = [&](float* floats, std::span<float>) {
      for_panels([&](int64_t index) {
        if (panels_[index].extras > 0) fill_extras(floats, index);
      });
    };
    float* floats = weights_.pack(device_, "extra " + format, {starts.back()}, fill).floats.data<float>();
    for (int64_t index = 0; index < std::ssize(panels_); ++index) {
      panels_[index].extra_words = rows_in(floats, index);
      panels_[index].extra_places = places_in(floats, index);
    }
  }

  Device& device_;
  const ByteWeights& weights_;
  int64_t taps_;
  int64_t segments_;
  Panels shape_;
  int64_t groups_;
  std::vector<BytePanel> panels_;
};

}  // namespace

BytePanels pack_bytes(Device& device, const ByteWeights& weights, int64_t groups, int64_t taps, int64_t segments) {
  return Packer(device, weights, groups, taps, segments).pack();
}

}  // namespace sprat::cpu
