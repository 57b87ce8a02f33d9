#include "backends/cpu/weights.hpp"

#include <absl/cleanup/cleanup.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ops/core/budget.hpp"
#include "ops/core/log.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t alignment = 64;

std::pair<const void*, std::string> identity_of(const Tensor& constant) {
  return {constant.bytes(), to_string(constant)};
}

std::string digest_of(const Tensor& constant) {
  const XXH128_hash_t hash = XXH3_128bits(constant.bytes(), constant.byte_size());
  return text("{:016x}{:016x}", hash.high64, hash.low64);
}

bool fits(const Packing& saved, Packing::Size size) {
  const bool fit = saved.floats.count() == size.floats && saved.notes.size() == size.notes &&
                   reinterpret_cast<uintptr_t>(saved.floats.bytes()) % alignment == 0;
  if (!fit) log(LogLevel::warning, text("the file's packing '{}' is malformed, and is made afresh", saved.name));
  return fit;
}

}  // namespace

Buffer* Weights::allocate(int64_t floats) {
  constexpr size_t least_chunk = size_t{64} << 20;  // Pages cost nothing until they are touched.
  const size_t bytes = round_up(floats * static_cast<int64_t>(sizeof(float)), alignment);
  const std::scoped_lock lock(memory_mutex_);
  if (bytes >= free_.size()) {
    const Budget::Scope uncounted;  // Weights are the model's, even if a run packs them.
    const size_t chunk = std::max(bytes, std::clamp(8 * allocated_bytes_, least_chunk, 8 * least_chunk));
    free_ = {chunks_.emplace_back(sprat::allocate(chunk)).get(), chunk};
    untouched_ = free_.data();
  }
  Buffer& buffer = buffers_.emplace_back(free_.data());
  touch_up_to(free_.data() + bytes);
  free_ = free_.subspan(bytes);
  allocated_bytes_ += bytes;
  return &buffer;
}

// Clearing new pages takes longer than packing into them. Left to the packers, all would wait for the same page.
void Weights::touch_up_to(std::byte* end) {
  constexpr int most_ahead = 4;
  constexpr auto page = static_cast<int64_t>(huge_page);
  if (end <= untouched_) return;
  const int64_t round = allocated_bytes_ == 0 ? 1 : std::min(executor_.threads(), most_ahead);
  const int64_t pages = std::min(round_up(divide_up(end - untouched_, page), round),
                                 divide_up(free_.data() + free_.size() - untouched_, page));
  executor_.parallel_for(pages, [&](int64_t index, int) { untouched_[index * page] = {}; });
  untouched_ += pages * page;
}

void Weights::count(size_t bytes) {
  const std::scoped_lock lock(memory_mutex_);
  adopted_bytes_ += bytes;
}

size_t Weights::bytes() const {
  const std::scoped_lock lock(memory_mutex_);
  return allocated_bytes_ + adopted_bytes_;
}

const Packing& Weights::pack(const Tensor& constant, std::string_view format, Packing::Size size, Fill fill) {
  const std::scoped_lock lock(packing_mutex_);
  return find_or_fill(text("{}, {}", name_of(constant), format), size, [&](float* floats, std::span<float> notes) {
    realize(constant);
    fill(floats, notes);
  });
}

const Packing& Weights::repack(const float* packed, std::string_view format, Packing::Size size, Fill fill) {
  const std::scoped_lock lock(packing_mutex_);
  return find_or_fill(text("{}, {}", by_address_.at(packed)->name, format), size, fill);
}

const Packing& Weights::find_or_fill(std::string name, Packing::Size size, Fill fill) {
  if (const auto known = by_name_.find(name); known != by_name_.end()) return *known->second;
  Packing packing;
  if (auto saved = saved_.extract(name); saved && fits(saved.mapped(), size)) {
    packing = std::move(saved.mapped());
    count(packing.floats.byte_size());
  } else {
    if (names_last_) log(LogLevel::debug, text("packing {}", name));
    const Tensor floats(Element::f32, {size.floats}, unowned(allocate(size.floats)->data));
    packing = {std::move(name), floats, std::vector<float>(size.notes)};
    fill(floats.data<float>(), packing.notes);
  }
  packing.buffer = {packing.floats.bytes()};
  const Packing& kept = packings_.emplace_back(std::move(packing));
  absl::Cleanup unless_indexed = [&] { packings_.pop_back(); };
  if (size.floats > 0) by_address_[kept.floats.data<float>()] = &kept;
  by_name_.emplace(kept.name, &kept);
  std::move(unless_indexed).Cancel();
  return kept;
}

Tensor Weights::derived(const Tensor& constant, std::string_view format, const Extents& extents,
                        std::function<Tensor()> make) {
  const std::scoped_lock lock(packing_mutex_);
  std::string name = text("{}, {}", name_of(constant), format);
  Tensor& stand_in = derived_[name];
  if (stand_in) return stand_in;
  stand_in = Tensor(constant.element(), extents);
  passing_[identity_of(stand_in)] = {std::move(name), [=, this, make = std::move(make)] {
                                       realize(constant);
                                       std::copy_n(make().bytes(), stand_in.byte_size(), stand_in.bytes());
                                     }};
  return stand_in;
}

void Weights::realize(const Tensor& constant) {
  const auto found = passing_.find(identity_of(constant));
  if (found != passing_.end() && found->second.realize) std::exchange(found->second.realize, nullptr)();
}

const std::string& Weights::name_of(const Tensor& constant) {
  const Identity identity = identity_of(constant);
  if (const auto found = numbered_.find(identity); found != numbered_.end()) return found->second.first;
  std::string& name = passing_[identity].name;
  if (name.empty()) name = names_last_ ? text("{} {}", constant, digest_of(constant)) : text("#{}", unnamed_count_++);
  return name;
}

void Weights::forget_constants() {
  const std::scoped_lock lock(packing_mutex_);
  passing_.clear();
  derived_.clear();
}

void Weights::adopt(std::span<const Tensor> numbered, std::span<const Packing> saved) {
  names_last_ = true;
  for (size_t number = 0; number < numbered.size(); ++number) {
    numbered_.try_emplace(identity_of(numbered[number]), text("constant {}", number), numbered[number]);
  }
  for (const Packing& packing : saved) saved_.emplace(packing.name, packing);
}

Tensor Weights::in_place(const Tensor& constant) {
  if (!names_last_ || constant.is_mapped()) return {};
  keep<Tensor>(constant);
  count(constant.byte_size());
  return {constant.element(), constant.extents(), unowned(constant.bytes())};
}

std::vector<Packing> Weights::packings() const {
  const std::scoped_lock lock(packing_mutex_);
  return {packings_.begin(), packings_.end()};
}

}  // namespace sprat::cpu
