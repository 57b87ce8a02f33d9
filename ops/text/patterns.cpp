// Operators that match strings, or cut them into pieces.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "ops/core/counted.hpp"
#include "ops/lowering.hpp"
#include "ops/text/strings.hpp"

namespace sprat {
namespace {

using Pattern = std::shared_ptr<const RE2>;
using Pieces = CountedVector<std::string_view>;
using Cutter = std::function<Pieces(std::string_view)>;

// Matching takes time in proportion to the string, whatever the pattern.
Pattern compile(const std::string& expression) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  auto pattern = std::make_shared<const RE2>(expression, options);
  require(pattern->ok(), "'{:.100}' is not a regular expression that RE2 takes: {:.100}", expression, pattern->error());
  return pattern;
}

Value lower_full_match(Arguments& call) {
  const auto rule = [](Facts inputs) {
    require_strings(inputs[0]);
    return Fact{Element::boolean, inputs[0].shape};
  };
  return emit_procedure("RegexFullMatch", call.inputs(), rule, [pattern = compile(call.string("pattern"))](Tensors in) {
    Tensor matches(Element::boolean, in[0].extents());
    for (int64_t i = 0; i < matches.count(); ++i) matches.data<bool>()[i] = RE2::FullMatch(in[0].string(i), *pattern);
    return matches;
  });
}

// Each string's pieces along a new last axis, padded to the most that any has, and how many each has.
Values emit_cut(std::string name, Value x, Cutter cut, std::string padding) {
  const auto infer = [](Facts inputs) {
    require_strings(inputs[0]);
    Shape shape = inputs[0].shape;
    shape.push_back(Dim::symbol());
    return MaybeFacts{Fact{Element::string, shape}, Fact{Element::i64, inputs[0].shape}};
  };
  const auto run = [cut = std::move(cut), padding = std::move(padding)](Tensors inputs) {
    const Tensor counts(Element::i64, inputs[0].extents());
    CountedVector<Pieces> rows;
    int64_t width = 0;
    for (int64_t i = 0; i < counts.count(); ++i) {
      counts.data<int64_t>()[i] = std::ssize(rows.emplace_back(cut(inputs[0].string(i))));
      width = std::max(width, std::ssize(rows.back()));
    }
    Extents extents = counts.extents();
    extents.push_back(width);
    CountedStrings strings(extents);
    for (const Pieces& row : rows) {
      for (int64_t i = 0; i < width; ++i) strings.add(i < std::ssize(row) ? std::string(row[i]) : padding);
    }
    return std::vector{strings.finish(), counts};
  };
  return x.emitter().emit(Procedure{std::move(name), 2, infer, run}, {x});
}

Pieces split_at_spaces(std::string_view rest, int most_cuts) {
  Pieces pieces;
  for (rest = absl::StripAsciiWhitespace(rest); !rest.empty(); rest = absl::StripLeadingAsciiWhitespace(rest)) {
    const size_t end = std::ssize(pieces) == most_cuts ? rest.size() : rest.find_first_of(" \t\n\v\f\r");
    rest.remove_prefix(pieces.emplace_back(rest.substr(0, end)).size());
  }
  return pieces;
}

Values lower_split(Arguments& call) {
  const int64_t limit = call.integer("maxsplit", -1);
  const int most_cuts =
      std::in_range<int>(limit) && limit >= 0 ? static_cast<int>(limit) : std::numeric_limits<int>::max();
  const auto cut = [most_cuts, delimiter = call.string("delimiter", "")](std::string_view string) -> Pieces {
    if (delimiter.empty()) return split_at_spaces(string, most_cuts);
    return absl::StrSplit(string, absl::MaxSplits(delimiter, most_cuts));
  };
  return emit_cut("StringSplit", call[0], cut, "");
}

// Those that are not empty, and do not overlap.
Pieces matches_in(std::string_view string, const RE2& pattern) {
  Pieces matches;
  std::string_view match;
  for (size_t at = 0; at < string.size() && pattern.Match(string, at, string.size(), RE2::UNANCHORED, &match, 1);) {
    if (!match.empty()) matches.push_back(match);
    at = (match.data() - string.data()) + std::max<size_t>(match.size(), 1);
  }
  return matches;
}

Pieces split_further(const Pieces& pieces, const RE2& separator) {
  Pieces smaller;
  for (const std::string_view piece : pieces) {
    const char* start = piece.begin();
    for (const std::string_view gap : matches_in(piece, separator)) {
      smaller.emplace_back(std::exchange(start, gap.end()), gap.begin());
    }
    smaller.emplace_back(start, piece.end());
  }
  return smaller;
}

int64_t count_letters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

// skl2onnx puts it ahead of a TfIdfVectorizer.
Value lower_tokenizer(Arguments& call) {
  const std::string expression = call.string("tokenexp", "");
  const auto gaps = call.has("separators") ? call.strings("separators") : std::vector<std::string>();
  require(expression.empty() != gaps.empty(), "it needs either the attribute 'tokenexp' or 'separators'");
  const bool by_letter = gaps.size() == 1 && gaps[0].empty();
  const Pattern token = gaps.empty() || by_letter ? compile(by_letter ? "(?s)." : expression) : nullptr;
  std::vector<Pattern> separators;
  if (!token) std::ranges::transform(gaps, std::back_inserter(separators), compile);
  const int64_t least_letters = call.integer("mincharnum");
  require(least_letters >= 1, "the attribute 'mincharnum' is {}, but must be at least 1", least_letters);

  const auto cut = [=, marks_ends = call.flag("mark")](std::string_view string) {
    Pieces pieces = token ? matches_in(string, *token) : Pieces{string};
    for (const Pattern& separator : separators) pieces = split_further(pieces, *separator);
    std::erase_if(pieces, [&](std::string_view piece) { return count_letters(piece) < least_letters; });
    if (marks_ends) {
      pieces.insert(pieces.begin(), "\x02");
      pieces.emplace_back("\x03");
    }
    return pieces;
  };
  return emit_cut("Tokenizer", call[0], cut, call.string("pad_value")).front();
}

const Registered<Lowering> lowerings{
    {"RegexFullMatch", 1, 1, Work::movement, lower_full_match},
    {"StringSplit", 1, 1, Work::movement, lower_split},
    {"com.microsoft.Tokenizer", 1, 1, Work::movement, lower_tokenizer},
};

}  // namespace
}  // namespace sprat
