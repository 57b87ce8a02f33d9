// Reductions over any axes of a view as it lies: in one launch, or in two if a few blocks would have to read it all.

#include "backends/cuda/device/reduce.hpp"

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cuda {
namespace {

constexpr int64_t small_block = 128;
constexpr int64_t large_block = 512;

// Bools are folded as the bytes that they are.
std::string_view folded_type(Element element) { return type_name(element == Element::boolean ? Element::u8 : element); }

// The type in which elements are folded.
Element wide_type(Element element) {
  if (element == Element::f64 || element == Element::u64) return element;
  return is_float(element) ? Element::f32 : Element::i64;
}

Extents axes_where(const Strided& from, const Strided& to, bool reduced) {
  Extents axes = order_of(from);
  const auto is_other = [&](int64_t axis) { return (to.extents[axis] != from.extents[axis]) != reduced; };
  axes.erase(std::remove_if(axes.begin(), axes.end(), is_other), axes.end());
  return axes;
}

// How threads share the work: see ReduceArguments.
struct Teams {
  int64_t width;
  int64_t team;
  int64_t parts = 1;

  int64_t block() const { return std::max(width * team, small_block); }
};

// One launch, which folds the axes on which `to` is smaller than `from`.
class Folder {
 public:
  Folder(View from, View to)
      : from_(std::move(from)),
        to_(std::move(to)),
        lanes_(std::array<Strided, 2>{to_, from_}, axes_where(from_, to_, false)),
        lane_(std::array<Strided, 1>{from_}, axes_where(from_, to_, true)),
        along_(lane_.step(0) == 1) {
    const int full = full_vector(from_.element);
    vector_ = along_ ? lane_.widest_vector(0, lanes_.alignment(1, full))
                     : lanes_.widest_vector(0, lanes_.widest_vector(1, lane_.alignment(0, full)));
    (along_ ? lane_ : lanes_).take_vectors(vector_);
  }

  int64_t blocks(const Teams& teams) const {
    return divide_up(round_up(lanes_.passes(), teams.width) * teams.team, teams.block());
  }
  int64_t bytes_a_team(const Teams& teams) const { return teams.width * lane_.passes() * vector_bytes(); }

  // Each team takes whole lanes. Narrower ones make more blocks, but should still read whole sectors of the cache.
  Teams whole_lanes(int multiprocessors) const {
    constexpr int64_t sector_bytes = 32;
    Teams teams = teams_of(full_width(), large_block);
    while (blocks(teams) < multiprocessors && teams.width > 1 && teams.width * vector_bytes() > sector_bytes) {
      teams = teams_of(teams.width / 2, large_block);
    }
    return teams;
  }

  Teams parts_of_lanes(int multiprocessors) const {
    constexpr int64_t blocks_a_multiprocessor = 16;
    Teams teams = teams_of(full_width(), small_block);
    teams.parts = std::min(divide_up(lane_.passes(), teams.team * ReduceArguments::depth),
                           divide_up(blocks_a_multiprocessor * multiprocessors, blocks(teams)));
    return teams;
  }

  // `written` is `to` or, with several parts, a series of such views along its first axis.
  Task task(Reduce::Kind kind, const Teams& teams, const View& written, int64_t divide_by) const {
    Launch<ReduceArguments> launch;
    auto& arguments = launch.arguments;
    arguments = {.width = divisor(teams.width),
                 .team = divisor(teams.team),
                 .share = static_cast<int>(divide_up(lane_.passes(), teams.parts)),
                 .part_pitch = static_cast<int>(to_.count()),
                 .divisor = static_cast<int>(divide_by)};
    launch.writes(arguments.target, written);
    launch.reads(arguments.source, from_);
    lanes_.describe(arguments.lanes);
    lane_.describe(arguments.lane);
    const size_t totals_bytes = (along_ ? 1 : vector_) * size_of(wide_type(from_.element));
    const Grid grid{.x = static_cast<uint32_t>(blocks(teams)),
                    .y = static_cast<uint32_t>(teams.parts),
                    .threads = static_cast<uint32_t>(teams.block()),
                    .shared_bytes = static_cast<uint32_t>(teams.block() / warp_threads * teams.width * totals_bytes)};
    constexpr std::array foldings{"sum", "sum", "max", "min"};
    const std::string function =
        text("reduce<Folding::{}, {}, {}, {}, {}, {}>", foldings[static_cast<int>(kind)], folded_type(from_.element),
             folded_type(written.element), vector_, along_, lane_.depth() == 1);
    const std::string name = text("reduce {}{}", along_ ? "along" : "across", teams.parts > 1 ? " in parts" : "");
    const KernelCall call{
        .header = "reduce.cuh", .arguments = "ReduceArguments", .function = function, .loads_first = true};
    return launch.task(name, 0, call, grid);
  }

 private:
  int64_t vector_bytes() const { return vector_ * static_cast<int64_t>(size_of(from_.element)); }

  // A line of the cache, if a warp can cover that.
  int64_t full_width() const {
    constexpr int64_t line_bytes = 128;
    return along_ ? 1 : std::min({line_bytes / vector_bytes(), warp_threads, power_of_two_from(lanes_.passes())});
  }

  // Large enough, if a block allows, for all loads to be under way at once.
  Teams teams_of(int64_t width, int64_t block) const {
    const int64_t loads = along_ ? ReduceArguments::depth / 2 : ReduceArguments::depth;
    return {width, std::min(power_of_two_from(divide_up(lane_.passes(), loads)), block / width)};
  }

  View from_;
  View to_;
  Loops lanes_;
  Loops lane_;
  bool along_;
  int vector_;
};

// The same view, with an axis of size 1 before its first.
View with_first_axis(const View& view) { return view.spread_to(joined({1}, view.extents)); }

void add_in_parts(Binder& binder, Reduce::Kind kind, const View& input, const View& output, const Teams& teams,
                  int64_t divide_by, int multiprocessors) {
  Extents order = order_of(output);
  for (int64_t& axis : order) ++axis;
  const View partial =
      binder.temporary(wide_type(input.element), joined({teams.parts}, output.extents), joined({0}, order));
  binder.add(Folder(with_first_axis(input), partial.as(partial.sliced(0, 0, 1))).task(kind, teams, partial, 1));
  const Folder last(partial, with_first_axis(output));
  binder.add(last.task(kind, last.whole_lanes(multiprocessors), output, divide_by));
}

// In the input's order, and with the reduced axes kept.
View output_of(Binder& binder, const View& input, const Extents& axes, bool keep_axes) {
  Extents extents = input.extents;
  Extents order;
  for (const int64_t axis : order_of(input)) {
    if (contains(axes, axis)) extents[axis] = 1;
    if (keep_axes || !contains(axes, axis)) {
      order.push_back(keep_axes ? axis : axis - (std::ranges::lower_bound(axes, axis) - axes.begin()));
    }
  }
  const View output = binder.output(order, Fit::dense);
  return output.as(output.reshaped(extents).value());
}

// Every lane is empty, so the reference can say what all results are.
void bind_empty(Binder& binder, const Reduce& op) {
  const Tensor lane(binder.facts()[0].element, {0});
  const View result = binder.constant(evaluate(Reduce{op.kind, false}, std::array{lane, Tensor::list({0})}));
  binder.alias(result.spread_to(binder.output_extents()));
}

void bind_reduce(Binder& binder, const Reduce& op, int multiprocessors) {
  const View input = binder.input(0);
  if (input.count() == 0) return bind_empty(binder, op);
  const View output = output_of(binder, input, Reduce::axes(binder.facts()).value(), op.keep_axes);
  const int64_t divide_by = op.kind == Reduce::Kind::mean ? input.count() / output.count() : 1;
  const Folder folder(input, output);
  const Teams whole = folder.whole_lanes(multiprocessors);
  const Teams parts = folder.parts_of_lanes(multiprocessors);

  // About what one multiprocessor reads in the time that a second launch costs. Near it, either way may win.
  constexpr int64_t even_bytes = 128 << 10;
  const int64_t bytes = folder.blocks(whole) < multiprocessors && parts.parts > 1 ? folder.bytes_a_team(whole) : 0;
  binder.choose(bytes >= even_bytes / 4 && bytes <= even_bytes * 4 ? 2 : 1, [&](int way) {
    if ((bytes > even_bytes) == (way == 0)) {
      add_in_parts(binder, op.kind, input, output, parts, divide_by, multiprocessors);
    } else {
      binder.add(folder.task(op.kind, whole, output, divide_by));
    }
    return true;
  });
}

Offer reduce_kernel(const Problem& problem, Device& device) {
  const auto* reduce = problem.as<Reduce>();
  if (reduce == nullptr || problem.epilogue) return {};
  if (reduce->kind == Reduce::Kind::product) return Decline{"it is a product"};
  if (problem.inputs[0].rank() > most_loops) return Decline{"too many axes"};
  return Step{[op = *reduce, multiprocessors = device.gpu.properties().multiprocessors](Binder& binder) {
    bind_reduce(binder, op, multiprocessors);
  }};
}

const Registered<Kernel> kernels{{"reduce", reduce_kernel}};

}  // namespace
}  // namespace sprat::cuda
