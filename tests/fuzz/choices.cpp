// Numbers and words that are likely to get past one check and trip over the next.
#include "tests/fuzz/choices.hpp"

#include <absl/strings/str_split.h>

#include <cfloat>
#include <cmath>

namespace sprat::fuzz {
namespace {

std::vector<std::string> last_words;
std::vector<std::string> older_words;

}  // namespace

void learn_from(std::string_view refusal) {
  constexpr size_t most_kept = 4096;
  if (older_words.size() > most_kept) older_words.erase(older_words.begin(), older_words.begin() + most_kept / 2);
  last_words = absl::StrSplit(refusal, absl::ByAnyChar(" ,:;'[]"), absl::SkipEmpty());
  older_words.insert(older_words.end(), last_words.begin(), last_words.end());
}

int64_t Choices::integer(int64_t old) {
  const auto near = [&](uint64_t value) { return static_cast<int64_t>(value + between(-1, 1)); };
  switch (between(0, 9)) {
    case 0:
      return near(uint64_t{1} << one_of({31, 31, 32, 62, 63, 63}));
    case 1:
      return near(static_cast<uint64_t>(one_of({1, -1})) << between(4, 63));
    case 2:
      return between(-8, 70);
    case 3:
    case 4:
      return near(old);
    default:
      return between(-1, 4);
  }
}

double Choices::real(double old) {
  if (chance(0.3)) return one_of<double>({NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -0.0});
  return chance(0.5) ? old * one_of({-1.0, 0.5, 2.0, 1e-9, 1e9}) : static_cast<double>(integer(0)) / one_of({1, 1, 4});
}

std::string Choices::word(std::string old) {
  if (const std::string* learnt = any(chance(0.7) ? last_words : older_words); learnt && chance(0.7)) return *learnt;
  const size_t size = old.size();
  old.resize(size + 16);
  old.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(old.data()), size, old.size()));
  return old;
}

size_t give_back(std::string_view mutated, uint8_t* data, size_t size, size_t max_size) {
  return mutated.size() > max_size ? size : std::ranges::copy(mutated, data).out - data;
}

}  // namespace sprat::fuzz
