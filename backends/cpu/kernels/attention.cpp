// Attention in one pass over the keys. Scores exist only a few rows at a time.

#include <cmath>
#include <limits>

#include "backends/cpu/multiply.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "backends/cpu/simd/pointwise.hpp"
#include "backends/nest.hpp"
#include "ops/matmul.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t score_rows = 24;  // A multiple of every tile's rows.

constexpr int64_t most_queries = 768;  // That share one packing of the keys and values.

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
  Attender(const Cpu& cpu, const Attention& op, int64_t queries, int64_t keys, int64_t depth, int64_t value_depth)
      : cpu_(cpu),
        op_(op),
        queries_(queries),
        keys_(keys),
        depth_(depth),
        value_depth_(value_depth),
        key_blocks_(divide_up(keys, most_keys(cpu, depth + value_depth))),
        block_keys_(divide_up(divide_up(keys, key_grain), std::max<int64_t>(key_blocks_, 1)) * key_grain),
        softmax_(lanewise_leaves(cpu.isa).continue_softmax),
        multiply_(pointwise_leaf(cpu.isa, Function::mul)) {}

  size_t scratch_bytes() const {
    Scratch scratch(nullptr);
    return carve(scratch).rest - static_cast<std::byte*>(nullptr) +
           multiply_scratch_bytes(Panels::shaped(cpu_, depth_, block_keys_), score_rows);
  }

  void attend(const Head& head, Interval queries, Scratch scratch) const {
    const Memory memory = carve(scratch);
    const int64_t count = queries.size();
    multiply_({{head.q.row(queries.begin), head.q.row_stride}, {&op_.scale, 0, true}, memory.q, depth_, count, depth_});
    std::fill_n(memory.softmax, count, RunningSoftmax{-std::numeric_limits<float>::infinity(), 0, 0});
    for (int64_t block = 0; block < key_blocks_; ++block) {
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

  struct Memory {
    float *q, *k, *v, *scores, *sums;
    RunningSoftmax* softmax;
    std::byte* rest;
  };

  Memory carve(Scratch& scratch) const {
    return {scratch.take<float>(queries_ * depth_),
            scratch.take<float>(depth_ * block_keys_),
            scratch.take<float>(block_keys_ * round_up(value_depth_, cpu_.gemm->lanes)),
            scratch.take<float>(score_rows * block_keys_),
            scratch.take<float>(queries_ * value_depth_),
            scratch.take<RunningSoftmax>(queries_),
            scratch.rest()};
  }

  void rescale(const Memory& memory, Interval rows, float* target, int64_t pitch) const {
    const Operand factors{&memory.softmax[rows.begin].rescale, sizeof(RunningSoftmax) / sizeof(float), true};
    multiply_(
        {{memory.sums + rows.begin * value_depth_, value_depth_}, factors, target, pitch, rows.size(), value_depth_});
  }

  void add_keys(const Head& head, Interval queries, Interval keys, const Memory& memory) const {
    const Panels k = Panels::shaped(cpu_, depth_, keys.size()).at(memory.k);
    const Panels v = Panels::shaped(cpu_, keys.size(), value_depth_).at(memory.v);
    k.fill({0, k.depth}, {0, k.count()}, head.k.bytes(keys.begin), head.k.column_stride, head.k.row_stride);
    v.fill({0, v.depth}, {0, v.count()}, head.v.bytes(keys.begin), head.v.row_stride, head.v.column_stride);
    std::array<const float*, score_rows> starts{};
    for (int64_t row = 0; row < queries.size(); row += score_rows) {
      const int64_t rows = std::min(score_rows, queries.size() - row);
      multiply(cpu_, rows_of(memory.q + row * depth_, depth_, rows, depth_, starts.data()), k, {0, k.count()},
               {memory.scores, block_keys_}, memory.rest);

      const float* mask = head.mask.data != nullptr ? head.mask.row(queries.begin + row) + keys.begin : nullptr;
      softmax_({memory.scores, block_keys_, memory.scores, block_keys_, rows, keys.size()}, mask, head.mask.row_stride,
               memory.softmax + row);

      Finish sums{memory.sums + row * value_depth_, value_depth_};
      if (keys.begin > 0) {
        rescale(memory, {row, row + rows}, sums.target, sums.pitch);
        sums.addend = sums.target;
        sums.addend_pitch = sums.pitch;
      }
      multiply(cpu_, rows_of(memory.scores, block_keys_, rows, keys.size(), starts.data()), v, {0, v.count()}, sums,
               memory.rest);
    }
  }

  const Cpu& cpu_;
  Attention op_;
  int64_t queries_;
  int64_t keys_;
  int64_t depth_;
  int64_t value_depth_;
  int64_t key_blocks_;
  int64_t block_keys_;
  decltype(LanewiseLeaves::continue_softmax) softmax_;
  PointwiseLeaf multiply_;
};

// q, k, v, the output and perhaps the mask, all with the output's leading axes.
std::vector<View> arrange(Binder& binder) {
  const Extents& extents = binder.output_extents();
  const int rank = extents.rank();
  const auto widened = [&](const View& view, int64_t rows, int64_t columns) {
    Extents target = extents;
    target[rank - 2] = rows;
    target[rank - 1] = columns;
    return view.as(view.broadcast_to(target));
  };
  std::vector<View> views{binder.input(0, all_axes(binder.facts()[0].rank()), Fit::lanes), binder.input(1),
                          binder.input(2)};
  for (View& view : views) view = widened(view, view.extents[view.rank() - 2], view.extents.back());
  // In the queries' order, the Transpose and Reshape that join the heads again are views.
  views.push_back(binder.output(with_innermost(order_of(views[0]), rank - 1), Fit::lanes));
  if (binder.facts().size() > 3) {
    const View given = binder.input(3, all_axes(binder.facts()[3].rank()), Fit::lanes);
    const View mask = widened(given, extents[rank - 2], views[1].extents[rank - 2]);
    views.push_back(fits(mask, all_axes(rank), Fit::lanes) ? mask : binder.copied(mask, all_axes(rank)));
  }
  return views;
}

void bind_attention(Binder& binder, const Cpu& cpu, const Attention& op) {
  const std::vector<View> views = arrange(binder);
  const int rank = views[0].rank();
  const Nest heads(std::vector<Strided>(views.begin(), views.end()), all_axes(rank - 2));
  const int64_t queries = views[0].extents[rank - 2];
  const int64_t keys = views[1].extents[rank - 2];
  const int64_t depth = views[0].extents.back();
  const int64_t value_depth = views[2].extents.back();

  const int64_t blocks_for_threads = std::min(divide_up(2 * binder.threads() - 1, heads.count()), queries / score_rows);
  const int64_t blocks = std::max(divide_up(queries, most_queries), blocks_for_threads);
  const Attender attender(cpu, op, round_up(divide_up(queries, blocks), score_rows), keys, depth, value_depth);
  const auto key_floats = static_cast<double>(heads.count() * keys * (depth + value_depth));
  const double flops = 2 * key_floats * static_cast<double>(queries);

  binder.add(
      {"attention", flops, attender.scratch_bytes(), [=](const Workspace& workspace) {
         const auto attend = [&](int64_t part, int thread) {
           const Nest::Offsets offsets = heads.offsets(part / blocks);
           const auto matrix = [&](size_t i) {
             if (i >= views.size()) return Matrix{};
             return Matrix{views[i].data() + offsets[i], views[i].strides[rank - 2], views[i].strides.back()};
           };
           attender.attend({matrix(0), matrix(1), matrix(2), matrix(3), matrix(4)},
                           share_of(queries, part % blocks, blocks, score_rows), Scratch(workspace.scratch(thread)));
         };
         parallel(workspace.executor, flops / 24 + key_floats, heads.count() * blocks, [&](Interval share, int thread) {
           for (int64_t part = share.begin; part < share.end; ++part) attend(part, thread);
         });
       }});
}

}  // namespace

Offer attention_kernel(const Problem& problem, Device& device) {
  const auto* attention = problem.as_f32<Attention>();
  if (attention == nullptr || problem.epilogue) return {};
  return Step{[&cpu = device.cpu, op = *attention](Binder& binder) { bind_attention(binder, cpu, op); }};
}

}  // namespace sprat::cpu
