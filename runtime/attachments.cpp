#include "runtime/attachments.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <ranges>

#include "ops/core/fork.hpp"
#include "ops/core/log.hpp"

namespace sprat {
namespace {

// A packing's floats are the blob "<place in the file> <name>", and its notes are the record of the same key.
constexpr std::string_view packed_for_key = "packed for";
// Picks are the record "picks <block's digest> <sizes>".
constexpr std::string_view tuned_for_key = "tuned for";
constexpr std::string_view picks_prefix = "picks ";

template <class T>
std::string to_record(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

template <class T>
std::vector<T> from_record(std::string_view record) {
  std::vector<T> numbers(record.size() / sizeof(T));
  std::copy_n(record.begin(), numbers.size() * sizeof(T), reinterpret_cast<char*>(numbers.data()));
  return numbers;
}

std::string_view record_of(const Attachments& attachments, std::string_view key) {
  const auto found = attachments.records.find(key);
  return found != attachments.records.end() ? found->second : std::string_view();
}

std::pair<std::string, std::string> split_first_word(std::string_view words) {
  return absl::StrSplit(words, absl::MaxSplits(' ', 1));
}

std::string packers_of(cpu::Isa isa) { return text("{}, packing version {}", name_of(isa), cpu::packing_version); }

// Whether what the record of this key names is `wanted`. If it names something else, the log says so.
bool is_made_for(const Attachments& attachments, std::string_view key, std::string_view wanted) {
  const std::string_view found = record_of(attachments, key);
  if (!found.empty() && found != wanted) log(LogLevel::info, text("the file is {} {}, not {}", key, found, wanted));
  return found == wanted;
}

bool holds_picks(std::string_view key) { return key.starts_with(picks_prefix); }

}  // namespace

void attach_packings(Attachments& attachments, std::span<const cpu::Packing> packings, cpu::Isa isa) {
  if (!packings.empty()) attachments.records.emplace(packed_for_key, packers_of(isa));
  for (size_t place = 0; place < packings.size(); ++place) {
    const cpu::Packing& packing = packings[place];
    const std::string key = text("{:07} {}", place, packing.name);
    attachments.blobs[key] = {unowned(packing.floats.bytes()), packing.floats.byte_size()};
    if (!packing.notes.empty()) attachments.records[key] = to_record(packing.notes);
  }
}

std::vector<cpu::Packing> packings_in(const Attachments& attachments, cpu::Isa isa) {
  std::vector<cpu::Packing> packings;
  if (!is_made_for(attachments, packed_for_key, packers_of(isa))) return packings;
  for (const auto& [key, blob] : attachments.blobs) {
    const Tensor floats(Element::f32, {static_cast<int64_t>(blob.size / sizeof(float))}, blob.data);
    packings.push_back({split_first_word(key).second, floats, from_record<float>(record_of(attachments, key))});
  }
  return packings;
}

void attach_picks(Attachments& attachments, const TunedBlocks& blocks, const std::string& machine) {
  for (const auto& [block, tuned] : blocks) {
    const ForkSafeLock lock(tuned->mutex);
    for (const auto& [sizes, picks] : tuned->picks) {
      attachments.records.emplace(tuned_for_key, machine);
      attachments.records[text("{}{} {}", picks_prefix, block.digest, sizes)] =
          to_record(std::vector<uint16_t>(picks.begin(), picks.end()));
    }
  }
}

// Any picks are safe: they are unsigned, as many as the block has steps, and a step clamps its own.
TunedBlocks picks_in(const Attachments& attachments, std::string_view machine) {
  TunedBlocks blocks;
  if (!is_made_for(attachments, tuned_for_key, machine)) return blocks;
  for (const auto& [key, record] : attachments.records) {
    if (!holds_picks(key)) continue;
    const auto [digest, sizes] = split_first_word(std::string_view(key).substr(picks_prefix.size()));
    const std::vector<uint16_t> picks = from_record<uint16_t>(record);
    tuned_of(blocks, {digest, picks.size()})->picks[sizes] = Picks(picks.begin(), picks.end());
  }
  return blocks;
}

AttachedSummary summarize(const Attachments& attachments) {
  AttachedSummary summary{.packed_for = std::string(record_of(attachments, packed_for_key)),
                          .tuned_for = std::string(record_of(attachments, tuned_for_key))};
  for (const Mapping& blob : std::views::values(attachments.blobs)) {
    summary.packing_count += blob.size > 0 ? 1 : 0;
    summary.packed_bytes += blob.size;
  }
  summary.suits_this_cpu = summary.packed_for == packers_of(cpu::best_isa());
  summary.tuned_count = std::ranges::count_if(std::views::keys(attachments.records), holds_picks);
  return summary;
}

}  // namespace sprat
