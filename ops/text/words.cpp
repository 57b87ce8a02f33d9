// Operators on lists of words: StringNormalizer drops and recases them, and TfIdfVectorizer counts their n-grams.

#include <clocale>
#include <cwctype>

#include "ops/core/hashed.hpp"
#include "ops/lowering.hpp"
#include "ops/ml/common.hpp"
#include "ops/ml/lookup.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/text/strings.hpp"
#include "ops/text/unicode.hpp"

namespace sprat {
namespace {

enum class Case : uint8_t { kept, lower, upper };

// By Unicode's rules for single letters, whatever the process's locale.
std::string in_case(Case wanted, const std::string& word) {
  if (wanted == Case::kept) return word;
  static auto* const unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr)
    fail(ErrorCode::unsupported, "changing case needs the locale C.UTF-8, which is not installed");
  std::u32string letters = from_utf8(word);
  for (char32_t& letter : letters) letter = (wanted == Case::lower ? towlower_l : towupper_l)(letter, unicode);
  return to_utf8(letters);
}

Value lower_normalizer(Arguments& call) {
  call.ignore({"locale"});
  const auto wanted = call.choice<Case>("case_change_action", {"NONE", "LOWER", "UPPER"});
  const Case compared = call.flag("is_case_sensitive") ? Case::kept : Case::lower;
  HashSet<std::string> stops;
  if (call.has("stopwords")) {
    for (const std::string& word : call.strings("stopwords")) stops.insert(in_case(compared, word));
  }
  const auto rule = [](Facts inputs) {
    const Fact& x = inputs[0];
    require_strings(x);
    require(x.rank() == 1 || (x.rank() == 2 && may_equal(x.dim(0), 1)), "the input must be [C] or [1, C], not {}", x);
    return Fact{Element::string, x.rank() == 1 ? Shape{Dim::symbol()} : Shape{Dim(1), Dim::symbol()}};
  };
  return emit_procedure("StringNormalizer", call.inputs(), rule, [=](Tensors inputs) {
    std::vector<std::string> kept;
    for (int64_t i = 0; i < inputs[0].count(); ++i) {
      const std::string& word = inputs[0].string(i);
      if (stops.empty() || !stops.contains(in_case(compared, word))) kept.push_back(in_case(wanted, word));
    }
    if (kept.empty()) kept.emplace_back();
    Extents extents = inputs[0].extents();
    extents.back() = std::ssize(kept);
    return Tensor::strings(extents, std::move(kept));
  });
}

// A trie of n-grams. Each word's number is also the node of its 1-gram.
struct Vocabulary {
  HashMap<std::pair<int64_t, int64_t>, int64_t> children;  // By node and word.
  std::vector<int64_t> columns;                            // Of each node; -1 if it is not counted.
  int64_t width = 0;

  void add(std::span<const int64_t> words, int64_t column) {
    int64_t node = words.front();
    for (const int64_t word : words.subspan(1)) {
      const auto [child, is_new] = children.try_emplace({node, word}, std::ssize(columns));
      if (is_new) columns.push_back(-1);
      node = child->second;
    }
    columns[node] = column;
  }
};

// How often each n-gram occurs in each row of numbered words.
struct CountNgrams {
  static constexpr std::string_view name = "CountNgrams";
  std::shared_ptr<const Vocabulary> vocabulary;
  int64_t most_skipped = 0;

  Fact infer(Facts inputs) const {
    Shape shape = inputs[0].shape;
    require(shape.rank() == 1 || shape.rank() == 2, "the input must be [C] or [N, C], not {}", shape);
    shape.back() = vocabulary->width;
    return {Element::f32, shape};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    std::fill_n(output.data<float>(), output.count(), 0.0F);
    const int64_t length = inputs[0].extents().back();
    for (int64_t row = 0; row * length < inputs[0].count(); ++row) {
      const std::span words(inputs[0].data<const int64_t>() + row * length, length);
      for (int64_t skipped = 0; skipped <= std::min(most_skipped, length); ++skipped) {
        for (int64_t start = 0; start < length; ++start) {
          count_from(words.subspan(start), skipped, output.data<float>() + row * vocabulary->width);
        }
      }
    }
  }

  void count_from(std::span<const int64_t> words, int64_t skipped, float* counts) const {
    const auto count = [&](int64_t node) {
      if (vocabulary->columns[node] >= 0) ++counts[vocabulary->columns[node]];
    };
    int64_t node = words.front();
    if (skipped == 0) count(node);  // A single word is the same whatever is skipped.
    for (size_t i = skipped + 1; i < words.size(); i += skipped + 1) {
      const auto child = vocabulary->children.find({node, words[i]});
      if (child == vocabulary->children.end()) return;
      count(node = child->second);
    }
  }

  bool operator==(const CountNgrams&) const = default;
};

// The pool lists the words of all 1-grams, then of all 2-grams, and so on.
std::shared_ptr<const Vocabulary> read_vocabulary(Arguments& call, std::span<const int64_t> pool) {
  const int64_t shortest = call.integer("min_gram_length");
  const int64_t longest = call.integer("max_gram_length");
  require(shortest >= 1 && shortest <= longest, "the n-grams' lengths run from {} to {}", shortest, longest);
  const Extents columns = call.integers("ngram_indexes");
  Extents starts = call.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  require(starts[0] >= 0 && std::ranges::is_sorted(starts), "'ngram_counts' must ascend within the pool");

  auto vocabulary = std::make_shared<Vocabulary>();
  vocabulary->columns.assign(pool.size() + 1, -1);  // The last number is that of all other words.
  size_t next = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    require((starts[length] - starts[length - 1]) % length == 0, "the pool holds part of a {}-gram", length);
    for (int64_t at = starts[length - 1]; at < starts[length]; at += length) {
      require(next < columns.size(), "'ngram_indexes' has {} entries, but the pool has more n-grams", columns.size());
      const int64_t column = columns[next++];
      require(column >= 0 && std::in_range<int32_t>(column), "'ngram_indexes' holds {}, which is no column", column);
      vocabulary->width = std::max(vocabulary->width, column + 1);
      if (length >= shortest && length <= longest) vocabulary->add(pool.subspan(at, length), column);
    }
  }
  return vocabulary;
}

Value lower_tf_idf(Arguments& call) {
  enum class Mode : uint8_t { tf, idf, tf_idf };
  const auto mode = call.choice<Mode>("mode", {"TF", "IDF", "TFIDF"});
  const int64_t most_skipped = call.integer("max_skip_count");
  require(most_skipped >= 0, "the attribute 'max_skip_count' is {}, but must not be negative", most_skipped);
  const Tensor pool = required_list(call, {"pool_strings", "pool_int64s"});
  const Lookup numbering(pool);
  const Tensor numbered = evaluate(numbering, {&pool, 1});
  const auto vocabulary = read_vocabulary(call, std::span(numbered.data<const int64_t>(), numbered.count()));

  Value counts = emit(CountNgrams{vocabulary, most_skipped}, {emit(numbering, {call[0]})});
  if (mode == Mode::idf) counts = compute(Function::min, {counts, scalar_like(counts, 1)});
  const Tensor weights = optional_list(call, {"weights"});
  if (mode == Mode::tf || !weights) return counts;
  require(weights.count() == vocabulary->width, "there are {} weights for {} columns", weights.count(),
          vocabulary->width);
  return counts * call.emitter().constant(weights);
}

const Registered<Lowering> lowerings{
    {"StringNormalizer", 1, 1, Work::movement, lower_normalizer},
    {"TfIdfVectorizer", 1, 1, Work::movement, lower_tf_idf},
};

}  // namespace
}  // namespace sprat
