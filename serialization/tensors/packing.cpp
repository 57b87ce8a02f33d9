// Packs and unpacks eight elements at a time, in one 64-bit word.
#include "serialization/tensors/packing.hpp"

namespace sprat {
namespace {

constexpr uint64_t each_byte = 0x0101010101010101;

constexpr uint64_t low_bits(int count) { return (uint64_t{1} << count) - 1; }

// Gives each of the eight lowest fields a byte, by halving the groups three times.
template <int Bits>
uint64_t spread(uint64_t word) {
  const auto halve = [&](int kept, uint64_t groups, int distance) {
    const uint64_t mask = low_bits(kept) * groups;
    word = (word & mask) | ((word >> kept) & mask) << distance;
  };
  halve(4 * Bits, 1, 32);
  halve(2 * Bits, 0x0000000100000001, 16);
  halve(Bits, 0x0001000100010001, 8);
  return word;
}

template <int Bits>
void unpack_into(const Tensor& tensor, std::string_view bytes) {
  const bool is_signed = tensor.element() == Element::i4 || tensor.element() == Element::i2;
  const uint64_t extension = is_signed ? 0xFF - low_bits(Bits) : 0;
  std::byte* const to = tensor.bytes();
  const auto unpack_group = [&](size_t group, size_t byte_count, size_t count) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + group * Bits, byte_count);
    word = spread<Bits>(word);
    word |= ((word >> (Bits - 1)) & each_byte) * extension;
    std::memcpy(to + group * 8, &word, count);
  };
  const size_t groups = tensor.count() / 8;
  for (size_t group = 0; group < groups; ++group) unpack_group(group, Bits, 8);
  if (const size_t rest = tensor.count() % 8) unpack_group(groups, (rest * Bits + 7) / 8, rest);
}

}  // namespace

size_t packed_size_of(Element element, const Extents& extents) {
  const size_t size = byte_size_of(element, extents);
  const size_t bits = bits_of(element);
  return bits < 8 ? size / 8 * bits + (size % 8 * bits + 7) / 8 : size;
}

Tensor unpack(Element element, const Extents& extents, std::string_view bytes) {
  Tensor tensor(element, extents);
  const int bits = bits_of(element);
  (bits == 2 ? unpack_into<2> : (bits == 4 ? unpack_into<4> : unpack_into<6>))(tensor, bytes);
  return tensor;
}

std::string pack(const Tensor& tensor) {
  const int bits = bits_of(tensor.element());
  std::string bytes(packed_size_of(tensor.element(), tensor.extents()), '\0');
  for (int64_t first = 0; first < tensor.count(); first += 8) {
    uint64_t word = 0;
    for (int64_t i = first; i < std::min(first + 8, tensor.count()); ++i) {
      word |= (tensor.data<uint8_t>()[i] & low_bits(bits)) << ((i - first) * bits);
    }
    const size_t at = first / 8 * bits;
    std::memcpy(&bytes[at], &word, std::min<size_t>(bits, bytes.size() - at));
  }
  return bytes;
}

}  // namespace sprat
