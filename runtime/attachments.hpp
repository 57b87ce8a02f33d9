// What a compiled file holds for one kind of machine: packed weights and tuning picks. Any other does without them.
#pragma once

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/weights.hpp"
#include "runtime/compile/tuned_blocks.hpp"
#include "serialization/compiled/compiled.hpp"

namespace sprat {

// The packings must outlive the attachments.
void attach_packings(Attachments& attachments, std::span<const cpu::Packing> packings, cpu::Isa isa);
// None unless they are for this instruction set and this version of the packers. They keep the file's memory alive.
std::vector<cpu::Packing> packings_in(const Attachments& attachments, cpu::Isa isa);

// `machine` spells all that decides which ways a step has.
void attach_picks(Attachments& attachments, const TunedBlocks& blocks, const std::string& machine);
TunedBlocks picks_in(const Attachments& attachments, std::string_view machine);

struct AttachedSummary {
  std::string packed_for;  // The instruction set and the packers' version. Empty if nothing is packed.
  size_t packing_count = 0;
  size_t packed_bytes = 0;
  bool suits_this_cpu = false;
  std::string tuned_for;  // Empty if nothing is tuned.
  size_t tuned_count = 0;
};

AttachedSummary summarize(const Attachments& attachments);

}  // namespace sprat
