#include "runtime/bind/buffers.hpp"

#include <algorithm>

namespace sprat {
namespace {

// Far above any machine's memory, and low enough that sums of sizes cannot overflow.
constexpr int64_t most_elements = int64_t{1} << 40;

int index_of(const View& view) { return view.buffer == nullptr ? -1 : view.buffer->planned; }

bool lie_alike(const Strided& a, const Strided& b) {
  if (a.extents != b.extents || a.offset != b.offset) return false;
  return std::ranges::all_of(all_axes(a.rank()),
                             [&](int64_t axis) { return a.extents[axis] == 1 || a.strides[axis] == b.strides[axis]; });
}

}  // namespace

BufferTable::BufferTable(Schedule& schedule, std::deque<Buffer> earlier, int values)
    : schedule_(schedule), count_(values) {
  schedule_.buffers = std::move(earlier);
  if (schedule_.buffers.empty()) schedule_.buffers.resize(values);
}

Buffer* BufferTable::next(Buffer contents) {
  if (count_ == schedule_.buffers.size()) schedule_.buffers.emplace_back();
  return &(schedule_.buffers[count_++] = contents);
}

View BufferTable::of_value(int value, Element element, const Extents& extents, std::byte* data) {
  return {Strided::dense(extents), element, &(schedule_.buffers[value] = {data})};
}

View BufferTable::outside(Element element, const Extents& extents) {
  return {Strided::dense(extents), element, next({})};
}

View BufferTable::planned(Element element, const Extents& extents, const Extents& order, int step) {
  const int64_t count = count_of(extents);
  if (count > most_elements) {
    fail(ErrorCode::too_large, "a tensor of {}{} is too large for any memory", element, extents);
  }
  return {Strided::dense(extents, order), element, planned(count * size_of(element), step)};
}

Buffer* BufferTable::planned(size_t bytes, int step) {
  entries_.push_back({{bytes, step, step}});
  return next({.planned = static_cast<int>(entries_.size()) - 1});
}

bool BufferTable::is_whole(const View& view) const {
  const int index = index_of(view);
  return index >= 0 && view.offset == 0 && entries_[index].life.bytes == view.count() * size_of(view.element);
}

void BufferTable::use(const View& view, int step) {
  if (const int index = index_of(view); index >= 0) entries_[index].life.last = step;
}

void BufferTable::offer(const View& input, const View& output, int step) {
  if (!is_whole(input) || !is_whole(output) || !lie_alike(input, output) || input.element != output.element) return;
  Entry& heir = entries_[index_of(output)];
  if (heir.life.first == step) heir.offers.push_back(index_of(input));
}

bool BufferTable::export_whole(const View& view) {
  if (!is_whole(view) || !view.is_dense()) return false;
  return !std::exchange(entries_[index_of(view)].unplanned, true);
}

bool BufferTable::lives_only(const Buffer& buffer, size_t bytes, int first, int last) const {
  if (buffer.planned < 0) return false;
  const Entry& entry = entries_[buffer.planned];
  return !entry.unplanned && entry.life.bytes == bytes && entry.life.first == first && entry.life.last == last;
}

void BufferTable::stretch_over_merged_steps(Entry& entry) const {
  const auto around = [&](int step) {
    const auto found = std::ranges::lower_bound(merged_, step, {}, &std::pair<int, int>::second);
    return found != merged_.end() && found->first <= step ? &*found : nullptr;
  };
  if (const auto* steps = around(entry.life.first)) {
    entry.life.first = steps->first;
    entry.offers.clear();
  }
  if (const auto* steps = around(entry.life.last)) entry.life.last = steps->second;
}

void BufferTable::plan(size_t alignment, MemoryPlan& memory) {
  schedule_.buffers.resize(count_);
  for (Entry& entry : entries_) stretch_over_merged_steps(entry);
  std::vector<Lifetime> lives;
  std::vector<size_t> life_of(entries_.size());
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.unplanned) continue;
    const auto* dying = std::ranges::find_if(entry.offers, [&](int offered) {
      return offered < i && !entries_[offered].unplanned && entries_[offered].life.last == entry.life.first;
    });
    life_of[i] = dying == entry.offers.end() ? lives.size() : life_of[*dying];
    if (life_of[i] == lives.size()) lives.push_back(entry.life);
    lives[life_of[i]].last = entry.life.last;
  }
  for (Lifetime& life : lives) life.bytes = round_up(static_cast<int64_t>(life.bytes), static_cast<int64_t>(alignment));
  if (lives != memory.buffers) memory = plan_memory(lives);
  for (Buffer& buffer : schedule_.buffers) {
    if (buffer.planned < 0 || entries_[buffer.planned].unplanned) continue;
    const Lifetime& life = entries_[buffer.planned].life;
    schedule_.arena.push_back(
        {&buffer, memory.offsets[life_of[buffer.planned]], life.bytes, {life.first - 1, life.last}});
  }
  schedule_.arena_bytes = memory.arena_bytes;
}

}  // namespace sprat
