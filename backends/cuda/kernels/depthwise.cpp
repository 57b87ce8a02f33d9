// 1-D and 2-D convolution with one filter for each channel.

#include "backends/cuda/device/depthwise.hpp"

#include "backends/cuda/epilogue.hpp"
#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "backends/cuda/kernels/slide.hpp"
#include "backends/depthwise.hpp"

namespace sprat::cuda {
namespace {

// What one thread computes.
struct Tile {
  int rows;
  int columns;
  int channels;

  bool is_pixel() const { return rows * columns == 1; }
  bool operator==(const Tile&) const = default;
};

int64_t inputs_under(const Slide& slide, int outputs) { return (outputs - 1) * slide.stride + slide.taps; }

class Convolver {
 public:
  Convolver(Binder& binder, const Window& window, const View& filters, const std::optional<Program>& program)
      : window_(window),
        filters_(filters),
        input_(input_that_fits(binder, 0, channels_last(window.rank() + 2), Fit::lanes)),
        epilogue_(binder, program, channels_last(input_.rank())),
        down_(slide_of(window, input_, window.rank() - 2)),
        across_(slide_of(window, input_, window.rank() - 1)),
        height_(window.rank() == 2 ? binder.output_extents()[2] : 1),
        width_(binder.output_extents().back()) {}

  // The best guess first: the largest tile, which does the least work in all, that leaves enough threads.
  std::vector<Tile> tiles(int multiprocessors) const {
    constexpr int64_t threads_a_multiprocessor = 256;
    const int widest = std::min({widest_vector(input_, 1), epilogue_.widest_vector(), full_vector(input_.element)});
    std::vector<Tile> all;
    for (Tile tile : {Tile{2, 4, 4}, Tile{1, 4, 4}, Tile{1, 2, 8}, Tile{1, 2, 4}, Tile{1, 1, 4}}) {
      tile.channels = std::min(tile.channels, widest);
      if (suits(tile) && std::ranges::count(all, tile) == 0) all.push_back(tile);
    }
    const auto fills = [&](const Tile& tile) { return threads(tile) >= multiprocessors * threads_a_multiprocessor; };
    const auto best = std::find_if(all.begin(), all.end() - 1, fills);
    std::rotate(all.begin(), best, best + 1);
    return all;
  }

  Task task(const Tile& tile) const {
    Launch<DepthwiseArguments> launch;
    auto& arguments = launch.arguments;
    arguments = {.channels = static_cast<int>(channels()),
                 .image_pitch = static_cast<int>(input_.strides[0]),
                 .down = down_,
                 .across = across_,
                 .height = static_cast<int>(height_),
                 .width = static_cast<int>(width_),
                 .threads = static_cast<int>(threads(tile)),
                 .vectors = divisor(channels() / tile.channels),
                 .tiles_across = divisor(divide_up(width_, tile.columns)),
                 .tiles_down = divisor(divide_up(height_, tile.rows))};
    launch.reads(arguments.source, input_);
    launch.reads(arguments.filters, filters_);
    epilogue_.attach(launch, arguments.epilogue);
    const double flops = 2 * static_cast<double>(epilogue_.rows() * filters_.count());
    const KernelCall call{"depthwise.cuh", "DepthwiseArguments", function(tile), epilogue_.declaration(),
                          holds_all_loads(tile)};
    return launch.task(text("depthwise {}x{}x{}", tile.rows, tile.columns, tile.channels), flops, call,
                       grid_for(threads(tile)));
  }

 private:
  int64_t channels() const { return input_.extents[1]; }
  int64_t threads(const Tile& tile) const {
    return input_.extents[0] * divide_up(height_, tile.rows) * divide_up(width_, tile.columns) * channels() /
           tile.channels;
  }

  // Its windows must overlap, and a line of its input must fit in registers beside the sums and weights.
  bool suits(const Tile& tile) const {
    constexpr int most_taps = 7;
    constexpr int most_line_elements = 48;
    if (tile.is_pixel()) return true;
    const auto is_short = [](const Slide& slide) { return slide.taps <= most_taps && slide.dilation.value == 1; };
    const auto shares = [](const Slide& slide, int outputs, int64_t size) {
      return outputs == 1 || (slide.stride < slide.taps && outputs <= size);
    };
    return is_short(down_) && is_short(across_) && shares(down_, tile.rows, height_) &&
           shares(across_, tile.columns, width_) &&
           inputs_under(across_, tile.columns) * tile.channels <= most_line_elements;
  }

  // In half of the registers that a thread can have.
  bool holds_all_loads(const Tile& tile) const {
    constexpr size_t most_bytes = 512;
    const size_t pixels = inputs_under(down_, tile.rows) * inputs_under(across_, tile.columns);
    const size_t taps = filters_.extents[0];
    return (pixels * size_of(input_.element) + taps * size_of(filters_.element)) * tile.channels <= most_bytes;
  }

  std::string function(const Tile& tile) const {
    const std::string work = text("Depthwise<{0}, {1}, {2}, Finish>, {2}", type_name(input_.element),
                                  type_name(filters_.element), tile.channels);
    if (tile.is_pixel()) {
      return text("convolve_pixel<{}, {}, {}>", work, unrolled_taps(window_, down_), unrolled_taps(window_, across_));
    }
    return text("convolve_tile<{}, TileSide<{}, {}, {}>, TileSide<{}, {}, {}>>", work, tile.rows, down_.taps,
                down_.stride, tile.columns, across_.taps, across_.stride);
  }

  const Window& window_;
  const View& filters_;
  View input_;
  Epilogue epilogue_;
  Slide down_;
  Slide across_;
  int64_t height_;
  int64_t width_;
};

Offer depthwise_kernel(const Problem& problem, Device& device) {
  const auto* conv = problem.as_f32<Conv>();
  if (conv == nullptr || conv->groups == 1) return {};
  const Tensor& weights = problem.inputs[1].constant;
  if (const auto refusal = why_not_depthwise(*conv, problem.inputs[1])) return Decline{*refusal};
  if (!is_countable(conv->window)) return Decline{"the window reaches too far"};
  const Strided by_taps = Strided::dense({conv->groups, weights.count() / conv->groups}).permuted({1, 0});
  return Step{[window = conv->window, filters = device.weights.upload(weights, by_taps, device.options.precision),
               program = problem.epilogue, multiprocessors = device.gpu.properties().multiprocessors](Binder& binder) {
                const Convolver convolver(binder, window, filters, program);
                const std::vector<Tile> tiles = convolver.tiles(multiprocessors);
                binder.choose(static_cast<int>(tiles.size()), [&](int way) {
                  binder.add(convolver.task(tiles[way]));
                  return true;
                });
              },
              InputSet{0b10}};
}

const Registered<Kernel> kernels{{"depthwise", depthwise_kernel, Preference::first}};

}  // namespace
}  // namespace sprat::cuda
