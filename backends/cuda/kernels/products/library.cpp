#include "backends/cuda/kernels/products/library.hpp"

#include <numeric>

#include "backends/cuda/device/pad_channels.hpp"
#include "backends/cuda/kernels/loops.hpp"

namespace sprat::cuda {
namespace {

// The target is dense, and its channels are whole vectors of 16 bytes.
Task padding_task(const View& from, const View& to) {
  const int vector = full_vector(to.element);
  Launch<PadChannelsArguments> launch;
  PadChannelsArguments& arguments = launch.arguments;
  arguments = {.channels = static_cast<int>(from.extents.back()),
               .step = static_cast<int>(from.strides.back()),
               .vectors_a_pixel = divisor(to.extents.back() / vector),
               .vectors = static_cast<int>(to.count() / vector)};
  Loops(std::array<Strided, 1>{from}, all_axes(from.rank() - 1)).describe(arguments.pixels);
  launch.reads(arguments.source, from);
  launch.writes(arguments.target, to);
  const std::string function = text("pad_channels<{}, {}, {}>", type_name(from.element), type_name(to.element), vector);
  return launch.task("pad channels", 0, {"pad_channels.cuh", "PadChannelsArguments", function},
                     grid_for(arguments.vectors));
}

module::Array array_of(const View& view, module::Operation::Kind kind) {
  const bool is_image = kind != module::Operation::Kind::product && kind != module::Operation::Kind::attention;
  const Strided layout = view.permuted(is_image ? Extents{0, 3, 1, 2} : all_axes(4));
  // No library asks for more, and calls that differ in nothing else then share a plan.
  constexpr int64_t most_alignment = 16;
  module::Array array{.element = view.element,
                      .alignment = std::gcd(most_alignment, view.offset * static_cast<int64_t>(size_of(view.element)))};
  std::ranges::copy(layout.extents, array.sizes);
  std::ranges::copy(layout.strides, array.strides);
  return array;
}

}  // namespace

Staged::Staged(const View& given, Element element, int64_t channels) : given_(given), copied_(given.extents) {
  copied_.back() = channels;
  wanted_ = {Strided::dense(copied_), element};
}

Staged Staged::with_aligned_rows(const View& given, Element element) {
  Staged staged(given, element, round_up(given.extents.back(), full_vector(element)));
  staged.wanted_.extents = given.extents;
  return staged;
}

Staged Staged::unless(bool suits, const View& given, Element element) {
  return suits && given.element == element ? Staged(given) : Staged(given, element, given.extents.back());
}

double Staged::time(const Device& device) const {
  if (wanted_.buffer == given_.buffer) return 0;
  return launch_time + round_trip_time + memory_time(bytes_of(given_) + bytes_of(wanted_), device);
}

View Staged::take(Binder& binder) const {
  if (wanted_.buffer == given_.buffer) return given_;
  const View copy = binder.temporary(wanted_.element, copied_, all_axes(wanted_.rank()));
  binder.add(copy.extents == given_.extents ? copy_task(given_, copy) : padding_task(given_, copy));
  return copy.as(wanted_);
}

double LibraryCall::staging_time(const Device& device) const {
  return x.time(device) + w.time(device) + v.time(device) + addend.time(device);
}

std::shared_ptr<const Plan> LibraryCall::plan(Device& device, const View& y, int engine) const {
  const auto array = [&](const Staged& input) {
    return input ? array_of(input.form(), operation.kind) : module::Array{};
  };
  module::Operation described = operation;
  described.x = array(x);
  described.w = array(w);
  described.v = array(v);
  described.addend = array(addend);
  described.bias = array(bias);
  described.y = array_of(y, operation.kind);
  described.engine = engine;
  described.workspace_limit = device.options.workspace_bytes;
  described.may_compile = device.options.tune;
  return device.gpu.plan(described);
}

void LibraryCall::add_to(Binder& binder, const std::shared_ptr<const Plan>& plan, const View& y) const {
  Launch<module::Pointers> launch;
  module::Pointers& pointers = launch.arguments;
  const auto reads = [&](const void*& field, const Staged& input) {
    if (input) launch.reads(field, input.take(binder));
  };
  reads(pointers.x, x);
  reads(pointers.w, w);
  reads(pointers.v, v);
  reads(pointers.addend, addend);
  reads(pointers.bias, bias);
  launch.writes(pointers.y, y);
  if (const auto bytes = static_cast<int64_t>(plan->facts.workspace_bytes); bytes > 0) {
    // In words, since a launch counts elements in an int.
    launch.writes(pointers.workspace, binder.temporary(Element::u64, {divide_up(bytes, 8)}, {0}));
  }
  binder.add(launch.task(name, flops, plan));
}

void add_engines(Ways& ways, const Device& device, double time, const std::function<bool(int engine)>& attempt) {
  const int engines = device.options.tune ? 8 : 2;
  for (int engine = 0; engine < engines; ++engine) ways.push_back({time, [=] { return attempt(engine); }});
}

}  // namespace sprat::cuda
