// Attention in one pass over the keys. Scores exist only a few rows at a time, and not at all for the keys that
// a mask hides at either end of those rows.

#include <cmath>
#include <limits>

#include "backends/cpu/bfloat.hpp"
#include "backends/cpu/multiply.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/attention.hpp"
#include "backends/cpu/simd/pointwise.hpp"
#include "backends/nest.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t score_rows = 24;  // A multiple of every tile's rows.

constexpr int64_t most_queries = 768;  // That share one packing of the keys and values.

constexpr int64_t most_unpacked_queries = 8;  // For so few, packing costs more than it saves.

Interval overlap(Interval a, Interval b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }
Interval hull(Interval a, Interval b) {
  if (a.size() <= 0 || b.size() <= 0) return a.size() > 0 ? a : b;
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}
Interval panels_holding(const Panels& panels, Interval columns) {
  return {columns.begin / panels.width, divide_up(columns.end, panels.width)};
}

// One head's matrix.
struct Matrix {
  float* data;
  int64_t row_stride;
  int64_t column_stride;

  float* row(int64_t index) const { return data + index * row_stride; }
  const std::byte* bytes(int64_t index) const { return reinterpret_cast<const std::byte*>(row(index)); }
};

struct Head {
  Matrix q, k, v, output, mask;
};

class Attender {
 public:
  Attender(const Cpu& cpu, const Attention& op, int64_t queries, int64_t keys, int64_t depth, int64_t value_depth,
           bool in_place, bool is_bfloat)
      : cpu_(cpu),
        op_(op),
        queries_(queries),
        keys_(keys),
        depth_(depth),
        value_depth_(value_depth),
        in_place_(in_place),
        is_bfloat_(is_bfloat),
        key_blocks_(divide_up(keys, most_keys(cpu, depth + value_depth))),
        block_keys_(divide_up(divide_up(keys, key_grain), std::max<int64_t>(key_blocks_, 1)) * key_grain),
        leaves_(attention_leaves(cpu.isa)),
        multiply_(pointwise_leaf(cpu.isa, Function::mul)) {}

  size_t scratch_bytes() const {
    Tally tally;
    carve(tally);
    return tally.bytes + multiply_scratch_bytes(shaped(std::max(depth_, block_keys_), block_keys_), score_rows);
  }

  void attend(const Head& head, Interval queries, Scratch scratch) const {
    const Memory memory = carve(scratch);
    const int64_t count = queries.size();
    // Before the product, which might overflow where the model's, of scaled operands, does not.
    multiply_({{head.q.row(queries.begin), head.q.row_stride}, {&op_.scale, 0, true}, memory.q, depth_, count, depth_});
    std::fill_n(memory.softmax, count, RunningSoftmax{-std::numeric_limits<float>::infinity(), 0, 0});
    for (int64_t row = 0; row < count; row += score_rows) {
      memory.visible[row / score_rows] =
          visible_keys(head.mask, overlap(Interval{row, row + score_rows}.shifted(queries.begin), queries));
    }
    const Stop* stop = key_blocks_ > 1 ? Stop::current() : nullptr;
    for (int64_t block = 0; block < key_blocks_; ++block) {
      if (stop != nullptr && stop->is_due()) return;
      add_keys(head, queries, share_of(keys_, block, key_blocks_, key_grain), memory);
    }
    for (RunningSoftmax& row : std::span(memory.softmax, count)) row.rescale = 1 / row.total;
    rescale(memory, {0, count}, head.output.row(queries.begin), head.output.row_stride);
    for (int64_t row = 0; row < count; ++row) {
      if (keys_ == 0 || (op_.zero_nan_weights && !std::isfinite(memory.softmax[row].rescale))) {
        std::fill_n(head.output.row(queries.begin + row), value_depth_, 0.0F);
      }
    }
  }

 private:
  static constexpr int64_t key_grain = 48;

  // Packed keys and values fill half of L2.
  static int64_t most_keys(const Cpu& cpu, int64_t floats_a_key) {
    const int64_t fitting = cpu.l2_bytes / 2 / (floats_a_key * static_cast<int64_t>(sizeof(float)));
    return round_up(std::clamp<int64_t>(fitting, 1, 1024), key_grain);
  }

  Panels shaped(int64_t depth, int64_t columns) const {
    Panels panels = Panels::shaped(cpu_, depth, columns);
    panels.is_bfloat = is_bfloat_;
    return panels;
  }

  struct Memory {
    float *q, *k, *v, *scores, *sums;
    RunningSoftmax* softmax;
    Interval* visible;  // The keys that each `score_rows` queries may see.
    std::byte* rest;
  };

  // Adds up what would be taken from a Scratch.
  struct Tally {
    template <class T>
    T* take(int64_t count) {
      bytes += Scratch::bytes_for<T>(count);
      return nullptr;
    }
    static std::byte* rest() { return nullptr; }

    size_t bytes = 0;
  };

  Memory carve(auto& scratch) const {
    return {scratch.template take<float>(queries_ * depth_),
            scratch.template take<float>(depth_ * block_keys_),
            scratch.template take<float>(block_keys_ * round_up(value_depth_, cpu_.gemm->lanes)),
            scratch.template take<float>(score_rows * block_keys_),
            scratch.template take<float>(queries_ * value_depth_),
            scratch.template take<RunningSoftmax>(queries_),
            scratch.template take<Interval>(queries_ / score_rows),
            scratch.rest()};
  }

  void rescale(const Memory& memory, Interval rows, float* target, int64_t pitch) const {
    const Operand factors{&memory.softmax[rows.begin].rescale, sizeof(RunningSoftmax) / sizeof(float), true};
    multiply_(
        {{memory.sums + rows.begin * value_depth_, value_depth_}, factors, target, pitch, rows.size(), value_depth_});
  }

  Interval visible_keys(const Matrix& mask, Interval queries) const {
    if (mask.data == nullptr) return {0, keys_};
    Interval seen = leaves_.visible(mask.row(queries.begin), keys_);
    for (int64_t row = queries.begin + 1; row < queries.end && mask.row_stride != 0 && seen.size() < keys_; ++row) {
      seen = hull(seen, leaves_.visible(mask.row(row), keys_));
    }
    // In bf16, values are packed in pairs.
    return is_bfloat_ && seen.size() > 0 ? Interval{seen.begin / 2 * 2, std::min(round_up(seen.end, 2), keys_)} : seen;
  }

  // A block of keys, and their values.
  struct Block {
    int64_t first;
    Panels k, v;
  };

  void add_keys(const Head& head, Interval queries, Interval keys, const Memory& memory) const {
    const Block block{keys.begin, shaped(depth_, keys.size()).at(memory.k),
                      shaped(keys.size(), value_depth_).at(memory.v)};
    const auto seen_from = [&](int64_t row) {
      return overlap(memory.visible[row / score_rows], keys).shifted(-keys.begin);
    };
    Interval needed;
    for (int64_t row = 0; row < queries.size(); row += score_rows) needed = hull(needed, seen_from(row));
    if (needed.size() <= 0) return;
    if (!in_place_) {
      block.k.fill({0, depth_}, panels_holding(block.k, needed), head.k.bytes(keys.begin), head.k.column_stride,
                   head.k.row_stride);
      block.v.fill(needed, {0, block.v.count()}, head.v.bytes(keys.begin + needed.begin), head.v.row_stride,
                   head.v.column_stride);
    }
    for (int64_t row = 0; row < queries.size(); row += score_rows) {
      const Interval rows{row, std::min(row + score_rows, queries.size())};
      const Interval seen = seen_from(row);
      if (seen.size() <= 0) continue;
      score(head, block, rows, seen, memory);
      const float* mask =
          head.mask.data != nullptr ? head.mask.row(queries.begin + row) + keys.begin + seen.begin : nullptr;
      leaves_.continue_softmax({memory.scores + seen.begin, block_keys_, rows.size(), seen.size(), mask,
                                head.mask.row_stride, memory.softmax + row});
      weigh(head, block, rows, seen, memory);
    }
  }

  // In these two, `seen` counts from the block's first key, as do the columns of the scores.
  void score(const Head& head, const Block& block, Interval rows, Interval seen, const Memory& memory) const {
    const float* q = memory.q + rows.begin * depth_;
    if (in_place_) {
      leaves_.dot({q, depth_, rows.size(), head.k.row(block.first + seen.begin), head.k.row_stride, seen.size(), depth_,
                   memory.scores + seen.begin, block_keys_});
      return;
    }
    std::array<const float*, score_rows> starts{};
    multiply(cpu_, rows_of(q, depth_, rows.size(), depth_, starts.data()), block.k, panels_holding(block.k, seen),
             {memory.scores, block_keys_}, memory.rest);
  }

  void weigh(const Head& head, const Block& block, Interval rows, Interval seen, const Memory& memory) const {
    const float* weights = memory.scores + seen.begin;
    Finish sums{memory.sums + rows.begin * value_depth_, value_depth_};
    if (memory.visible[rows.begin / score_rows].begin < block.first) {
      rescale(memory, rows, sums.target, sums.pitch);
      sums.addend = sums.target;
      sums.addend_pitch = sums.pitch;
    }
    if (in_place_) {
      if (sums.addend == nullptr) std::fill_n(sums.target, rows.size() * value_depth_, 0.0F);
      leaves_.weigh({weights, block_keys_, rows.size(), head.v.row(block.first + seen.begin), head.v.row_stride,
                     seen.size(), value_depth_, sums.target, sums.pitch});
      return;
    }
    std::array<const float*, score_rows> starts{};
    const RowTable left = rows_of(weights, block_keys_, rows.size(), seen.size(), starts.data());
    for (int64_t panel = 0; panel < block.v.count(); ++panel) {
      multiply(cpu_, left, block.v.part(panel, seen), {0, 1}, sums.at(0, panel * block.v.width), memory.rest);
    }
  }

  const Cpu& cpu_;
  Attention op_;
  int64_t queries_;
  int64_t keys_;
  int64_t depth_;
  int64_t value_depth_;
  bool in_place_;  // Keys and values are not packed.
  bool is_bfloat_;
  int64_t key_blocks_;
  int64_t block_keys_;
  const AttentionLeaves& leaves_;
  PointwiseLeaf multiply_;
};

// q, k, v, the output and perhaps the mask, all with the output's leading axes.
std::vector<View> arrange(Binder& binder) {
  const Extents& extents = binder.output_extents();
  const int rank = extents.rank();
  std::vector<View> views{binder.input(0, all_axes(binder.facts()[0].rank()), Fit::lanes), binder.input(1),
                          binder.input(2)};
  for (View& view : views) view = view.batched_as(extents);
  // In the queries' order, the Transpose and Reshape that join the heads again are views.
  views.push_back(binder.output(with_innermost(order_of(views[0]), rank - 1), Fit::lanes));
  if (binder.facts().size() > 3) {
    const View given = binder.input(3, all_axes(binder.facts()[3].rank()), Fit::lanes);
    const View mask = given.spread_to(joined(between(extents, 0, rank - 1), {views[1].extents[rank - 2]}));
    views.push_back(fits(mask, all_axes(rank), Fit::lanes) ? mask : binder.copied(mask, all_axes(rank)));
  }
  return views;
}

// Heads that have one query each and share their keys and values become the queries of one head, which reads those
// once.
std::vector<View> with_sharers_as_queries(std::vector<View> views) {
  const int rank = views[0].rank();
  if (rank < 3 || views[0].extents[rank - 2] > 1 || views[1].strides[rank - 3] != 0 ||
      views[2].strides[rank - 3] != 0) {
    return views;
  }
  Extents axes = all_axes(rank);
  std::swap(axes[rank - 3], axes[rank - 2]);
  for (size_t i = 0; i < views.size(); ++i) {
    views[i] = views[i].as(i == 1 || i == 2 ? views[i].sliced(rank - 3, 0, 1) : views[i].permuted(axes));
  }
  return views;
}

void bind_attention(Binder& binder, const Cpu& cpu, const Attention& op, bool may_round) {
  const std::vector<View> views = with_sharers_as_queries(arrange(binder));
  const int rank = views[0].rank();
  const Nest heads(std::vector<Strided>(views.begin(), views.end()), all_axes(rank - 2));
  const int64_t queries = views[0].extents[rank - 2];
  const int64_t keys = views[1].extents[rank - 2];
  const int64_t depth = views[0].extents.back();
  const int64_t value_depth = views[2].extents.back();

  const int64_t blocks_for_threads = std::min(divide_up(2 * binder.threads() - 1, heads.count()), queries / score_rows);
  const int64_t blocks = std::max(divide_up(queries, most_queries), blocks_for_threads);
  const bool in_place = queries <= most_unpacked_queries && fits(views[1], all_axes(rank), Fit::lanes) &&
                        fits(views[2], all_axes(rank), Fit::lanes);
  const bool is_bfloat = may_round && queries > most_unpacked_queries && std::min(depth, keys) >= least_bfloat_depth;
  const Attender attender(cpu, op, round_up(divide_up(queries, blocks), score_rows), keys, depth, value_depth, in_place,
                          is_bfloat);
  const auto key_floats = static_cast<double>(heads.count() * keys * (depth + value_depth));
  const double flops = 2 * key_floats * static_cast<double>(queries);

  binder.add({.kernel = in_place ? "attention in place" : "attention",
              .flops = flops,
              .scratch_bytes = attender.scratch_bytes(),
              .run =
                  [=](const Workspace& workspace) {
                    const auto attend = [&](int64_t part, int thread) {
                      const Nest::Offsets offsets = heads.offsets(part / blocks);
                      const auto matrix = [&](size_t i) {
                        if (i >= views.size()) return Matrix{};
                        return Matrix{views[i].data() + offsets[i], views[i].strides[rank - 2],
                                      views[i].strides.back()};
                      };
                      attender.attend({matrix(0), matrix(1), matrix(2), matrix(3), matrix(4)},
                                      share_of(queries, part % blocks, blocks, score_rows),
                                      Scratch(workspace.scratch(thread)));
                    };
                    parallel(workspace.executor, flops / 24 + key_floats, heads.count() * blocks,
                             [&](Interval share, int thread) {
                               for (int64_t part = share.begin; part < share.end; ++part) attend(part, thread);
                             });
                  },
              .precision = is_bfloat ? precision_name(Element::bf16) : ""});
}

Offer attention_kernel(const Problem& problem, Device& device) {
  const auto* attention = problem.as_f32<Attention>();
  if (attention == nullptr || problem.epilogue) return {};
  return Step{[&cpu = device.cpu, op = *attention, may_round = may_use_bfloat(device, problem)](Binder& binder) {
    bind_attention(binder, cpu, op, may_round);
  }};
}

const Registered<Kernel> kernels{{"cpu-attention", attention_kernel}};

}  // namespace
}  // namespace sprat::cpu
