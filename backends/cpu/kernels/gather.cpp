// Gathers and scatters, on data as it lies. The indices are first checked and turned into offsets.

#include "ops/indexing/gather.hpp"

#include <atomic>
#include <cstring>

#include "backends/cpu/blocks.hpp"
#include "backends/cpu/copy.hpp"
#include "backends/cpu/for_isa.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/picking.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cpu {
namespace {

// Adds to each offset, or to 0 for the `First` entry, where one entry of its index points. False if one is out of
// range.
template <class Index, bool First>
bool add_entry(const std::byte* first, int64_t entries, int64_t size, int64_t stride, std::span<int64_t> offsets) {
  const auto* indices = reinterpret_cast<const Index*>(first);
  int64_t outside = 0;
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const int64_t index = indices[i * entries];
    const int64_t position = index < 0 ? index + size : index;
    outside |= position | wide::subtract(size - 1, position);
    offsets[i] = wide::add(First ? 0 : offsets[i], wide::multiply(position, stride));
  }
  return outside >= 0;
}

// Finds the offset in the data of each index. Indices that an Expand repeats are looked at only once.
class Locator {
 public:
  Locator(Binder& binder, Isa isa, const Picking& picking, const Strided& data)
      : indices_(binder.input(1)),
        sizes_(between(data.extents, picking.first_axis, picking.first_axis + picking.entries)),
        strides_(between(data.strides, picking.first_axis, picking.first_axis + picking.entries)) {
    Extents extents = indices_.extents;
    if (picking.form == Picking::Form::tuples) extents.back() = 1;
    Extents distinct = extents;
    for (int axis = 0; axis < extents.rank(); ++axis) {
      if (indices_.strides[axis] == 0 && extents[axis] > 1) indices_.extents[axis] = distinct[axis] = 1;
    }
    if (!indices_.is_dense()) indices_ = binder.copied(indices_, all_axes(extents.rank()));
    const View table = binder.temporary(Element::i64, distinct, all_axes(extents.rank()));
    count_ = table.count();
    offsets_ = table.spread_to(extents);
    const auto loops = [&]<class Index>(Index) {
      return std::array{for_isa<add_entry<Index, true>>(isa), for_isa<add_entry<Index, false>>(isa)};
    };
    add_entry_ = indices_.element == Element::i64 ? loops(int64_t{}) : loops(int32_t{});
  }

  const View& offsets() const { return offsets_; }

  void run(Executor& executor) const {
    const int entries = sizes_.rank();
    const size_t index_size = size_of(indices_.element);
    std::atomic<bool> all_inside = true;
    parallel(executor, static_cast<double>(count_ * entries), count_, [&](Interval share, int) {
      for (int entry = 0; entry < entries; ++entry) {
        if (!add_entry_[entry > 0 ? 1 : 0](indices_.bytes() + (share.begin * entries + entry) * index_size, entries,
                                           sizes_[entry], strides_[entry],
                                           std::span(offsets_.data<int64_t>() + share.begin, share.size()))) {
          all_inside.store(false, std::memory_order_relaxed);
        }
      }
    });
    // This throws, and names the first index that is out of range.
    for (int64_t i = 0; !all_inside && i < count_ * entries; ++i) {
      index_in(index_size == 8 ? indices_.data<int64_t>()[i] : indices_.data<int32_t>()[i], sizes_[i % entries]);
    }
  }

 private:
  View indices_;
  Extents sizes_;
  Extents strides_;
  View offsets_;
  int64_t count_;
  std::array<decltype(&add_entry<int64_t, true>), 2> add_entry_;
};

// The starts of the tensors that `Picking::views` describes, with offsets in place of the indices.
struct Operands {
  std::byte* picked;
  std::byte* data;
  const int64_t* offsets;
};

// Copies from the data, or with a `Merge`, into it.
template <class T, Merge... How>
void pair_rows(T* picked, int64_t picked_step, T* data, int64_t data_step, const int64_t* offsets, int64_t offset_step,
               int64_t count) {
  constexpr bool gathers = sizeof...(How) == 0;
  if (((How == Merge::replace) && ...) && count >= 8 && picked_step == 1 && data_step == 1 && offset_step == 0) {
    std::memcpy(gathers ? picked : data + *offsets, gathers ? data + *offsets : picked, count * sizeof(T));
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    T& own = picked[i * picked_step];
    T& found = data[i * data_step + offsets[i * offset_step]];
    if constexpr (gathers) {
      own = found;
    } else {
      found = merged(How..., found, own);
    }
  }
}

template <class T, Merge... How>
void pair_blocks(const Blocks& blocks, Interval share, const Operands& operands) {
  const Nest::Offsets down = blocks.rows().strides;
  const Nest::Offsets across = blocks.columns().strides;
  for (int64_t i = share.begin; i < share.end; ++i) {
    const Blocks::Block block = blocks[i];
    T* picked = reinterpret_cast<T*>(operands.picked) + block.offsets[0];
    T* data = reinterpret_cast<T*>(operands.data) + block.offsets[1];
    const int64_t* offsets = operands.offsets + block.offsets[2];
    for (int64_t row = 0; row < block.rows; ++row) {
      pair_rows<T, How...>(picked + row * down[0], across[0], data + row * down[1], across[1], offsets + row * down[2],
                           across[2], block.columns);
    }
  }
}

using Pairing = void (*)(const Blocks&, Interval, const Operands&);

template <Merge... How>
Pairing copier_of(Element element) {
  const size_t size = size_of(element);
  if (size > 2) return size == 4 ? pair_blocks<uint32_t, How...> : pair_blocks<uint64_t, How...>;
  return size == 2 ? pair_blocks<uint16_t, How...> : pair_blocks<uint8_t, How...>;
}

// Null if there is none.
Pairing merger_of(Merge merge, Element element) {
  if (merge == Merge::replace) return copier_of<Merge::replace>(element);
  if (merge == Merge::add && element == Element::i64) return pair_blocks<int64_t, Merge::add>;
  if (merge == Merge::add && element == Element::i32) return pair_blocks<int32_t, Merge::add>;
  if (element != Element::f32 || merge == Merge::mean) return nullptr;
  if (merge == Merge::add) return pair_blocks<float, Merge::add>;
  if (merge == Merge::mul) return pair_blocks<float, Merge::mul>;
  return merge == Merge::max ? pair_blocks<float, Merge::max> : pair_blocks<float, Merge::min>;
}

double cycles_of(const View& picked, const Nest::Loop& columns) {
  return static_cast<double>(picked.count()) * (columns.strides[2] == 0 && columns.count >= 8 ? 0.5 : 2);
}

void bind_gather(Binder& binder, Isa isa, const Picking& picking) {
  constexpr int64_t block_elements = 4096;
  const View data = binder.input(0);
  const Locator locator(binder, isa, picking, data);
  const Extents order = picking.order(data, binder.output_extents().rank());
  const View output = binder.output(order, Fit::any);

  Nest nest(picking.views(output, data, locator.offsets()), order);
  const Nest::Loop columns = nest.pop();
  const Nest::Loop rows =
      nest.pop_best([&](const Nest::Loop& loop) { return std::min<int64_t>(loop.count * columns.count, 64); });
  const Blocks blocks(std::move(nest), rows, columns, block_elements, block_elements);
  const double cycles = cycles_of(output, columns);
  binder.add({.kernel = "gather", .run = [=, copy = copier_of(data.element)](const Workspace& workspace) {
                locator.run(workspace.executor);
                parallel(workspace.executor, cycles, blocks.count(), [&](Interval share, int) {
                  copy(blocks, share, {output.bytes(), data.bytes(), locator.offsets().data<int64_t>()});
                });
              }});
}

// Updates that no other part's can meet in the data, in the order in which they apply.
struct Part {
  Blocks blocks;
  Nest::Offsets start;
};

// Cuts along an axis that no index picks, if there is one.
std::vector<Part> parts_of(const std::array<Strided, 3>& views, const Extents& order, int threads) {
  const auto room = [&](int64_t axis) {
    return views[1].strides[axis] == 0 ? 1 : std::min<int64_t>(views[0].extents[axis], int64_t{4} * threads);
  };
  const auto axis = static_cast<int>(*std::ranges::max_element(order, {}, room));
  const int64_t count =
      parts_for(static_cast<double>(views[0].count()), std::min<int64_t>(room(axis), threads), threads);
  std::vector<Part> parts;
  for (int64_t part = 0; part < count; ++part) {
    const Interval share = share_of(views[0].extents[axis], part, count);
    std::array cut = views;
    Nest::Offsets start{};
    for (size_t i = 0; i < cut.size(); ++i) {
      cut[i].extents[axis] = share.size();
      start[i] = share.begin * cut[i].strides[axis];
    }
    Nest nest(cut, order);
    const Nest::Loop columns = nest.pop();
    const Nest::Loop rows = nest.pop();
    parts.push_back({Blocks(std::move(nest), rows, columns, rows.count * columns.count, columns.count), start});
  }
  return parts;
}

// The data is not copied if the memory plan lets the output take its place.
View start_from_data(Binder& binder, const Picking& picking) {
  const View data = binder.input(0);
  const bool is_filler = std::ranges::count(data.strides, 0) == data.rank();
  const bool follows_updates = is_filler && picking.form == Picking::Form::elements;
  const View output = binder.output(order_of(follows_updates ? binder.input(2) : data), Fit::dense);
  binder.may_overwrite(data);
  Task task = copy_task(data, output);
  task.run = [=, copy = std::move(task.run)](const Workspace& workspace) {
    if (data.bytes() != output.bytes()) copy(workspace);
  };
  binder.add(std::move(task));
  return output;
}

void bind_scatter(Binder& binder, Isa isa, const Picking& picking, Pairing merge) {
  const View output = start_from_data(binder, picking);
  View updates = binder.input(2);
  if (updates.count() == 0) return;
  if (updates.rank() == 0) updates = updates.spread_to({1});
  const Locator locator(binder, isa, picking, output);
  const Extents order = picking.order(output, updates.rank());
  const std::vector<Part> parts = parts_of(picking.views(updates, output, locator.offsets()), order, binder.threads());
  const auto size = static_cast<int64_t>(size_of(output.element));
  binder.add({.kernel = "scatter", .run = [=](const Workspace& workspace) {
                locator.run(workspace.executor);
                workspace.executor.parallel_for(std::ssize(parts), [&](int64_t part, int) {
                  const auto& [blocks, start] = parts[part];
                  merge(blocks, {0, blocks.count()},
                        {updates.bytes() + start[0] * size, output.bytes() + start[1] * size,
                         locator.offsets().data<int64_t>() + start[2]});
                });
              }});
}

constexpr Decline unusual_indices{"the indices are neither int32 nor int64"};

bool has_usual_indices(const Problem& problem) {
  return problem.inputs[1].element == Element::i64 || problem.inputs[1].element == Element::i32;
}

Offer gather_kernel(const Problem& problem, Device& device) {
  const std::optional<Picking> picking = Picking::of_gather(problem);
  if (!picking || problem.epilogue) return {};
  if (!has_usual_indices(problem)) return unusual_indices;
  return Step{[isa = device.cpu.isa, picking = *picking](Binder& binder) { bind_gather(binder, isa, picking); }};
}

Offer scatter_kernel(const Problem& problem, Device& device) {
  const auto* elements = problem.as<ScatterElements>();
  const auto* tuples = problem.as<ScatterND>();
  if ((elements == nullptr && tuples == nullptr) || problem.epilogue) return {};
  if (!has_usual_indices(problem)) return unusual_indices;
  const Picking picking = elements != nullptr ? Picking{Picking::Form::elements, elements->axis}
                                              : Picking{Picking::Form::tuples, 0, ScatterND::entries(problem.inputs)};
  if (picking.entries == 0) return Decline{"the indices have no entries"};
  const Pairing merge = merger_of(elements != nullptr ? elements->merge : tuples->merge, problem.inputs[0].element);
  if (merge == nullptr) return Decline{"no loop for this reduction and element type"};
  return Step{[=, isa = device.cpu.isa](Binder& binder) { bind_scatter(binder, isa, picking, merge); }};
}

const Registered<Kernel> kernels{{"cpu-gather", gather_kernel}, {"cpu-scatter", scatter_kernel}};

}  // namespace
}  // namespace sprat::cpu
