// Norms and softmax, in one launch in which a team of threads shares each lane.

#include "backends/cuda/device/normalize.hpp"

#include "backends/cuda/epilogue.hpp"
#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cuda {
namespace {

// The template arguments of `Lane` that say how its threads share it.
struct Sharing {
  int64_t team;
  int64_t depth;
};

// What a kernel is specialized and launched with, for one way to share lanes.
struct Way {
  std::string name;  // "32x4 held"
  std::string lane_type;
  Grid grid;
};

class Lanes {
 public:
  // `walk` goes over the lanes of `input`, which is its first view. Vectors of `vector` elements can be read from each.
  Lanes(View input, Loops walk, int64_t step, int vector)
      : input_(std::move(input)),
        walk_(std::move(walk)),
        length_(input_.count() / walk_.passes()),
        step_(step),
        vector_(vector) {}

  void offer(Binder& binder, int multiprocessors, absl::FunctionRef<Task(const Way& way)> task) const {
    const std::vector<Sharing> ways = sharings(multiprocessors);
    binder.choose(static_cast<int>(ways.size()), [&](int way) {
      binder.add(task(way_of(ways[way])));
      return true;
    });
  }

  template <class Arguments>
  void attach(Launch<Arguments>& launch) const {
    LaneArguments& arguments = launch.arguments.lanes;
    launch.reads(arguments.source, input_);
    arguments.length = static_cast<int>(length_);
    arguments.step = static_cast<int>(step_);
    walk_.describe(arguments.walk);
  }

 private:
  static constexpr int64_t largest_team = 512;

  int64_t vectors() const { return length_ / vector_; }

  // The best guess first.
  std::vector<Sharing> sharings(int multiprocessors) const {
    const int64_t depth = vector_ >= 4 ? 4 : 8;
    // Adjacent threads should read adjacent elements, which then lie in different lanes.
    const bool has_thread_a_lane = std::abs(step_) > 1 && (length_ <= 32 || walk_.passes() >= 64 * multiprocessors);
    if (has_thread_a_lane) return {{1, depth}};
    const Sharing deep{std::min(power_of_two_from(divide_up(vectors(), depth)), largest_team), depth};
    if (vectors() > largest_team) return {deep};
    // One vector a thread ends soonest while all threads run at once. After that, fewer and busier ones do.
    const Sharing wide{power_of_two_from(vectors()), 1};
    if (wide.team <= 8 || walk_.passes() * wide.team <= 1024 * multiprocessors) return {wide, deep};
    return {deep, wide};
  }

  Way way_of(const Sharing& sharing) const {
    const auto [team, depth] = sharing;
    const bool held = team * depth >= vectors();
    return {text("{}x{} {}", team, depth, held ? "held" : "reread"),
            text("Lane<{}, {}, {}, {}, {}>", type_name(input_.element), vector_, team, depth, held), grid(sharing)};
  }

  // A team of more than a warp must be a whole block.
  Grid grid(const Sharing& sharing) const {
    if (sharing.team <= warp_threads) return grid_for(walk_.passes() * sharing.team);
    return {.x = static_cast<uint32_t>(walk_.passes()),
            .threads = static_cast<uint32_t>(sharing.team),
            .shared_bytes = static_cast<uint32_t>(sharing.team / warp_threads * sizeof(float))};
  }

  View input_;
  Loops walk_;
  int64_t length_;
  int64_t step_;
  int vector_;
};

void bind_normalize(Binder& binder, const Normalize& op, const std::optional<Program>& program, int multiprocessors) {
  const int rank = binder.output_extents().rank();
  const Extents order = all_axes(rank);
  const auto loops = [&](const View& view, int first, int last) {
    return Loops(std::array<Strided, 1>{view}, between(order, first, last));
  };
  View input = binder.input(0);
  if (const Loops lane = loops(input, op.axis, rank); lane.passes() > 1 && (lane.depth() > 1 || lane.step(0) != 1)) {
    input = binder.input(0, order, Fit::dense);
  }
  const Loops lane = loops(input, op.axis, rank);
  const Loops walk = loops(input, 0, op.axis);
  const Epilogue epilogue(binder, program, order, lane.passes());
  const int widest = std::min(full_vector(input.element), epilogue.widest_vector());
  const Lanes lanes(input, walk, 1, lane.widest_vector(0, walk.alignment(0, widest)));

  lanes.offer(binder, multiprocessors, [&](const Way& way) {
    Launch<NormalizeArguments> launch;
    launch.arguments.epsilon = op.epsilon;
    lanes.attach(launch);
    epilogue.attach(launch, launch.arguments.epilogue);
    const std::string function = text("normalize<{}, {}, Finish>", way.lane_type, op.centred);
    const KernelCall call{.header = "normalize.cuh",
                          .arguments = "NormalizeArguments",
                          .function = function,
                          .declarations = epilogue.declaration(),
                          .loads_first = true};
    return launch.task("normalize " + way.name, 0, call, way.grid);
  });
}

void bind_softmax(Binder& binder, int axis, int multiprocessors) {
  const View input = binder.input(0);
  const Extents order = order_of(input);
  const View output = binder.output(order, Fit::lanes);
  binder.may_overwrite(input);
  const std::array<Strided, 2> views{input, output};
  const Loops lane(views, Extents{axis});
  const Loops walk(views, between(with_innermost(order, axis), 0, order.rank() - 1));
  int vector = full_vector(input.element);
  for (const int view : {0, 1}) vector = lane.widest_vector(view, walk.alignment(view, vector));
  const Lanes lanes(input, walk, lane.step(0), vector);

  lanes.offer(binder, multiprocessors, [&](const Way& way) {
    Launch<SoftmaxArguments> launch;
    launch.writes(launch.arguments.target, output);
    launch.arguments.target_step = static_cast<int>(lane.step(1));
    lanes.attach(launch);
    const std::string function = text("softmax<{}, {}>", way.lane_type, type_name(output.element));
    const KernelCall call{
        .header = "normalize.cuh", .arguments = "SoftmaxArguments", .function = function, .loads_first = true};
    return launch.task("softmax " + way.name, 0, call, way.grid);
  });
}

Offer normalize_kernel(const Problem& problem, Device& device) {
  const auto* normalize = problem.as_f32<Normalize>();
  if (normalize == nullptr) return {};
  if (normalize->axis > most_loops) return Decline{"too many axes"};
  return Step{[op = *normalize, program = problem.epilogue, multiprocessors = device.gpu.properties().multiprocessors](
                  Binder& binder) { bind_normalize(binder, op, program, multiprocessors); }};
}

Offer softmax_kernel(const Problem& problem, Device& device) {
  const auto* softmax = problem.as_f32<Softmax>();
  if (softmax == nullptr || problem.epilogue) return {};
  if (problem.output.rank() > most_loops) return Decline{"too many axes"};
  return Step{[axis = softmax->axis, multiprocessors = device.gpu.properties().multiprocessors](Binder& binder) {
    bind_softmax(binder, axis, multiprocessors);
  }};
}

const Registered<Kernel> kernels{{"normalize", normalize_kernel}, {"softmax", softmax_kernel}};

}  // namespace
}  // namespace sprat::cuda
