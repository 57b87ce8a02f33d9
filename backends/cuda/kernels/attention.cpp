// Attention: on the tensor cores through cuDNN or our own kernel, or else in plain arithmetic.
#include "backends/cuda/device/attention.hpp"

#include <bit>

#include "backends/cuda/kernels/formula.hpp"
#include "backends/cuda/kernels/products/batches.hpp"
#include "backends/cuda/kernels/products/library.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cuda {
namespace {

// All have the output's rank, and at least four axes. Those of size 1 broadcast.
struct Heads {
  View q, k, v, output;
  std::optional<View> mask;

  int last() const { return output.rank() - 1; }
  Extents batches() const { return between(output.extents, 0, last() - 1); }
  int64_t queries() const { return output.extents[last() - 1]; }
  int64_t keys() const { return k.extents[last() - 1]; }
  int64_t depth() const { return q.extents.back(); }
  int64_t value_depth() const { return output.extents.back(); }
  int64_t query_tiles(int64_t size) const { return count_of(batches()) * divide_up(queries(), size); }

  double flops() const { return 2.0 * query_tiles(1) * keys() * (depth() + value_depth()); }
  double bytes() const { return bytes_of(q) + bytes_of(k) + bytes_of(v) + bytes_of(output); }
  std::string_view mask_type() const { return mask ? type_name(mask->element) : "NoMask"; }
};

Heads heads_of(Binder& binder) {
  const int own_rank = binder.output_extents().rank();
  const int rank = std::max(own_rank, 4);
  const auto input = [&](int index) { return with_rank(binder.input(index), rank); };
  // In the queries' order, the Transpose and Reshape that join the heads again are views.
  const Extents order = with_innermost(order_of(with_rank(binder.input(0), own_rank)), own_rank - 1);
  Heads heads{input(0), input(1), input(2), with_rank(binder.output(order, Fit::lanes), rank)};
  if (binder.facts().size() > 3) heads.mask = input(3);
  return heads;
}

// Whether no axis repeats its elements or runs backwards.
bool rises(const Strided& view) {
  return std::ranges::all_of(all_axes(view.rank()),
                             [&](int64_t axis) { return view.extents[axis] == 1 || view.strides[axis] > 0; });
}

struct AttentionKernel {
  std::string_view kind;  // "mma" for the function mma_attention, in a header of that name.
  std::string template_arguments;
  int queries;  // Of a block's tile.
  int columns;
  int warps;
  int64_t shared_bytes;
};

// The size of an AttentionShares.
int64_t shares_bytes(int queries, int columns, int splits) { return splits * queries * (columns + 10) * 4; }

Task attention_task(const Heads& heads, const Attention& op, const AttentionKernel& kernel) {
  Launch<AttentionArguments> launch;
  AttentionArguments& arguments = launch.arguments;
  const auto stride = [&](const View& view, int axis) {
    return view.extents[axis] == 1 ? 0 : static_cast<int>(view.strides[axis]);
  };
  const auto reads = [&](HeadOperand& operand, const View& view) {
    operand = {nullptr, stride(view, heads.last() - 1), stride(view, heads.last())};
    launch.reads(operand.data, view);
  };
  reads(arguments.q, heads.q);
  reads(arguments.k, heads.k);
  reads(arguments.v, heads.v);
  if (heads.mask) reads(arguments.mask, *heads.mask);
  launch.writes(arguments.output, heads.output);
  arguments.output_pitch = stride(heads.output, heads.last() - 1);
  arguments.heads =
      walk_over<5>(heads.batches(), {heads.q, heads.k, heads.v, heads.output, heads.mask.value_or(heads.q)});
  arguments.queries = heads.queries();
  arguments.keys = heads.keys();
  arguments.depth = heads.depth();
  arguments.value_depth = heads.value_depth();
  arguments.query_tiles = divisor(divide_up(heads.queries(), kernel.queries));
  arguments.value_tiles = divisor(divide_up(heads.value_depth(), kernel.columns));
  arguments.scale = op.scale;
  arguments.zero_if_undefined = op.zero_nan_weights || heads.keys() == 0;

  const std::string header = text("{}_attention.cuh", kernel.kind);
  const std::string function = text("{}_attention<{}>", kernel.kind, kernel.template_arguments);
  const Grid grid{.x = static_cast<uint32_t>(heads.query_tiles(kernel.queries) * arguments.value_tiles.value),
                  .threads = static_cast<uint32_t>(kernel.warps * 32),
                  .shared_bytes = static_cast<uint32_t>(kernel.shared_bytes)};
  return launch.task(text("{} attention {}", kernel.kind, kernel.queries), heads.flops(),
                     {.header = header, .arguments = "AttentionArguments", .function = function, .loads_first = true},
                     grid);
}

class AttentionWays {
 public:
  AttentionWays(Binder& binder, Device& device, const Attention& op)
      : binder_(binder), device_(device), op_(op), heads_(heads_of(binder)), element_(device.options.precision) {}

  void choose() {
    const bool has_vectors = heads_.depth() % 8 == 0 && heads_.value_depth() % 8 == 0;
    if (is_narrow_float(element_) && heads_.k.count() > 0) {
      if (device_.allows("cudnn") && suits_cudnn()) add_cudnn();
      if (has_vectors && device_.allows("tensor-cores")) {
        add_mma(1, 64);
        add_mma(4, 32);
      }
    }
    const Way many_queries = plain(16, 4);
    ways_.insert(ways_.end(), {many_queries, plain(1, 8)});
    choose_among(binder_, ways_, many_queries);
  }

 private:
  bool is_in_vectors(const View& view) const {
    return view.element == element_ && widest_vector(view, heads_.last()) == 8;
  }
  // Zeros that pad a head change no sum.
  Staged in_vectors(const View& view) const {
    return is_in_vectors(view) ? Staged(view) : Staged(view, element_, round_up(view.extents.back(), 8));
  }

  bool suits_cudnn() const {
    if (heads_.last() != 3) return false;
    if ((heads_.mask || op_.zero_nan_weights) && !device_.allows("library-epilogues")) return false;
    // A mask as low as bf16 can hold might overflow inside cuDNN.
    if (heads_.mask && element_ != Element::f16) return false;
    const auto suits = [&](const View& view) { return view.extents[0] == heads_.output.extents[0] && rises(view); };
    return suits(heads_.q) && suits(heads_.k) && suits(heads_.v) && heads_.q.extents[1] == heads_.output.extents[1];
  }

  // With a row for each query and a column for each key.
  Staged whole_mask() const {
    if (!heads_.mask) return {};
    const View& given = *heads_.mask;
    const View mask = given.spread_to({given.extents[0], given.extents[1], heads_.queries(), heads_.keys()});
    return rises(mask) && is_in_vectors(mask) ? Staged(mask) : Staged::with_aligned_rows(mask, element_);
  }

  // A row whose weights are undefined comes from cuDNN as zeros or as NaN: which is not documented.
  Task finishing_task(const View& result) const {
    const Formula formula{"finish", op_.zero_nan_weights ? "widen(x0) != widen(x0) ? 0.0F : widen(x0)" : "x0"};
    const View unpadded = result.as(result.sliced(heads_.last(), 0, heads_.value_depth()));
    return formula_task(formula, {&unpadded, 1}, heads_.output);
  }

  void add_cudnn() {
    const LibraryCall call{.name = "cudnn attention",
                           .flops = heads_.flops(),
                           .operation = {.kind = module::Operation::Kind::attention, .scale = op_.scale},
                           .x = in_vectors(heads_.q),
                           .w = in_vectors(heads_.k),
                           .v = in_vectors(heads_.v),
                           .addend = whole_mask()};
    constexpr int64_t side = 128;  // Of its tiles of scores.
    const double tile_flops = 2.0 * side * round_up(heads_.keys(), side) * (heads_.depth() + heads_.value_depth());
    // A third of its time goes to the softmax.
    const Workload work{heads_.query_tiles(side), 2, 1.5 * tile_flops / library_narrow_rate, 0, heads_.bytes()};
    double time = library_call_time - launch_time + call.staging_time(device_) + time_of(work, device_);
    const View y = in_vectors(heads_.output).form();
    const bool finishes = op_.zero_nan_weights || y.buffer == nullptr;
    if (finishes) time += launch_time + round_trip_time + memory_time(2 * bytes_of(heads_.output), device_);
    add_engines(ways_, device_, time, [=, this](int engine) {
      const auto plan = call.plan(device_, y, engine);
      if (!plan) return false;
      const View result = y.buffer != nullptr ? y : binder_.temporary(element_, y.extents, all_axes(y.rank()));
      call.add_to(binder_, plan, result);
      if (finishes) binder_.add(finishing_task(result));
      return true;
    });
  }

  // `splits` of a block's four warps share their queries, and each takes `warp_keys` keys at a time.
  void add_mma(int splits, int warp_keys) {
    constexpr uint64_t deepest = 128;
    const auto depth = std::bit_ceil<uint64_t>(std::max({heads_.depth(), heads_.value_depth(), int64_t{32}}));
    if (depth > deepest) return;
    const int queries = 64 / splits;
    const int keys = splits * warp_keys;
    const int64_t steps = divide_up(heads_.keys(), keys);
    const int64_t staged = (queries + 2 * keys * std::min<int64_t>(steps, 2)) * depth * 2;
    const AttentionKernel kernel{
        .kind = "mma",
        .template_arguments =
            text("{}, {}, {}, {}, {}, {}, {}", type_name(element_), depth, splits, warp_keys, heads_.mask_type(),
                 type_name(heads_.output.element), widest_vector(heads_.output, heads_.last())),
        .queries = queries,
        .columns = static_cast<int>(depth),
        .warps = 4,
        .shared_bytes = std::max(staged, shares_bytes(queries, depth, splits))};
    const int64_t resident = resident_blocks(kernel.shared_bytes, 2, device_);
    if (resident == 0) return;

    const std::array inputs{in_vectors(heads_.q), in_vectors(heads_.k), in_vectors(heads_.v)};
    const double busy = 4.0 * steps * keys * depth * std::max(1 / l2_rate, 1.5 * queries / mma_rate);
    const double stalled = round_trip_time * (steps - 1) / 2;
    double time = time_of({heads_.query_tiles(queries), resident, busy, stalled, heads_.bytes()}, device_);
    for (const Staged& input : inputs) time += input.time(device_);
    ways_.push_back(launching(binder_, time, [this, inputs, kernel] {
      const Heads heads{inputs[0].take(binder_), inputs[1].take(binder_), inputs[2].take(binder_), heads_.output,
                        heads_.mask};
      return attention_task(heads, op_, kernel);
    }));
  }

  Way plain(int queries, int warps) const {
    constexpr int columns = 64;
    const int widest = std::min(widest_vector(heads_.q, heads_.last()), widest_vector(heads_.k, heads_.last()));
    const AttentionKernel kernel{
        .kind = "plain",
        .template_arguments = text("{}, {}, {}, {}, {}, {}, {}, {}", queries, warps, widest >= 4 ? 4 : 1,
                                   type_name(heads_.q.element), type_name(heads_.k.element),
                                   type_name(heads_.v.element), heads_.mask_type(), type_name(heads_.output.element)),
        .queries = queries,
        .columns = columns,
        .warps = warps,
        .shared_bytes = shares_bytes(queries, columns, warps)};
    const double elements = heads_.keys() * (heads_.depth() + columns);
    const double busy = elements * (size_of(heads_.k.element) / l2_rate + 2 * queries / fma_rate);
    const double stalled = 2 * round_trip_time * (divide_up(heads_.keys(), warps * 32) - 1);
    const int64_t blocks = heads_.query_tiles(queries) * divide_up(heads_.value_depth(), columns);
    return launching(binder_, time_of({blocks, 2, busy, stalled, heads_.bytes()}, device_),
                     [this, kernel] { return attention_task(heads_, op_, kernel); });
  }

  Binder& binder_;
  Device& device_;
  Attention op_;
  Heads heads_;
  Element element_;
  Ways ways_;
};

Offer attention_kernel(const Problem& problem, Device& device) {
  const auto* attention = problem.as_f32<Attention>();
  if (attention == nullptr || problem.epilogue) return {};
  if (problem.output.rank() > most_loops + 2) return Decline{"too many axes"};
  return Step{[&device, op = *attention](Binder& binder) { AttentionWays(binder, device, op).choose(); }};
}

const Registered<Kernel> kernels{{"attention", attention_kernel}};

}  // namespace
}  // namespace sprat::cuda
