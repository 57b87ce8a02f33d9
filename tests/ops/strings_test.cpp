// Operators on strings.
#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

using Words = std::vector<std::string>;

Tensor words(const Words& values) { return Tensor::strings({std::ssize(values)}, values); }
Tensor cast_to(const Tensor& x, Element to) { return run("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }

}  // namespace

TEST_CASE("StringConcat, Equal and Where broadcast strings") {
  const Tensor column = words({"a", "é"}).reshaped({2, 1});
  const Tensor row = words({"", "a"});
  CHECK(run("StringConcat", {column, row}) == Tensor::strings({2, 2}, {"a", "aa", "é", "éa"}));
  const Tensor equal = run("Equal", {column, row});
  CHECK(equal == Tensor::of<bool>({2, 2}, {false, true, false, false}));
  CHECK(run("Where", {equal, words({"same"}), column}) == Tensor::strings({2, 2}, {"a", "same", "é", "é"}));
  CHECK_THROWS_WITH(run("StringConcat", {row, floats({1})}), says("must be of strings"));
}

TEST_CASE("strings move like any other elements") {
  const Tensor x = words({"a", "b", "c"});
  CHECK(run("Gather", {x, ints({2, 0})}) == words({"c", "a"}));
  CHECK(run("Concat", {x, words({"d"})}, {{"axis", 0}}) == words({"a", "b", "c", "d"}));
}

TEST_CASE("Cast spells and parses numbers") {
  CHECK(cast_to(floats({0.1F, 100000, -inf, nan}), Element::string) == words({"0.1", "100000", "-INF", "NaN"}));
  CHECK(cast_to(ints({-9007199254740993}), Element::string) == words({"-9007199254740993"}));
  CHECK(cast_to(words({"9007199254740993", "100.5", "+1e2"}), Element::i64) == ints({9007199254740993, 100, 100}));
  check_close(cast_to(words({"1E-2", "+inF", "nan"}), Element::f32), floats({0.01F, inf, nan}));
  CHECK_THROWS_WITH(cast_to(words({"one"}), Element::f32), says("'one' is not a number"));
}

TEST_CASE("StringSplit pads its rows, and counts the pieces") {
  const Lowered commas = lowered("StringSplit", {words({"a,,b", ""})}, {{"delimiter", ","}}, newest_opset, 2);
  CHECK(commas.tensor(0) == Tensor::strings({2, 3}, {"a", "", "b", "", "", ""}));
  CHECK(commas.tensor(1) == ints({3, 1}));
  CHECK(run("StringSplit", {words({" a \t b  c "})}, {{"maxsplit", 1}}) == Tensor::strings({1, 2}, {"a", "b  c"}));
  CHECK(run("StringSplit", {words({})}).extents() == Extents{0, 0});
}

TEST_CASE("RegexFullMatch matches whole strings") {
  const Tensor x = words({"ab", "abc", std::string(100000, 'a')});
  CHECK(run("RegexFullMatch", {x}, {{"pattern", "(a*)*b"}}) == Tensor::of<bool>({3}, {true, false, false}));
  CHECK_THROWS_WITH(run("RegexFullMatch", {x}, {{"pattern", "("}}), says("not a regular expression"));
}

TEST_CASE("Tokenizer keeps tokens, or drops separators") {
  const auto tokenize = [](Attributes attributes) {
    attributes.insert({{"mincharnum", 2}, {"pad_value", "#"}});
    return run("com.microsoft.Tokenizer", {words({"to é;be", "or"})}, attributes);
  };
  CHECK(tokenize({{"tokenexp", "[^ ;]+"}}) == Tensor::strings({2, 2}, {"to", "be", "or", "#"}));
  CHECK(tokenize({{"separators", Words{" ", ";"}}, {"mark", 1}}) ==
        Tensor::strings({2, 4}, {"\x02", "to", "be", "\x03", "\x02", "or", "\x03", "#"}));
}

TEST_CASE("StringNormalizer drops stop words, and changes case") {
  const Attributes upper{{"stopwords", Words{"Été"}}, {"case_change_action", "UPPER"}};
  CHECK(run("StringNormalizer", {words({"éTÉ", "привет", ""})}, upper) == words({"ПРИВЕТ", ""}));
  CHECK(run("StringNormalizer", {words({"été"}).reshaped({1, 1})}, upper) == Tensor::strings({1, 1}, {""}));
  CHECK_THROWS_WITH(run("StringNormalizer", {words({"\xff"})}, upper), says("not valid UTF-8"));
  CHECK_THROWS_WITH(run("StringNormalizer", {words({"caf\xe9"})}, upper), says("not valid UTF-8"));
}

TEST_CASE("TfIdfVectorizer counts n-grams, with and without gaps") {
  Attributes attributes{{"mode", "TF"},
                        {"min_gram_length", 1},
                        {"max_gram_length", 2},
                        {"max_skip_count", 1},
                        {"pool_strings", Words{"a", "b", "a", "b"}},
                        {"ngram_counts", Ints{0, 2}},
                        {"ngram_indexes", Ints{0, 1, 2}},
                        {"weights", std::vector<float>{1, 10, 100}}};
  const Tensor x = Tensor::strings({2, 4}, {"a", "a", "b", "x", "b", "x", "x", "a"});
  CHECK(run("TfIdfVectorizer", {x}, attributes) == floats({2, 3}, {2, 1, 2, 1, 1, 0}));
  attributes["mode"] = "IDF";
  CHECK(run("TfIdfVectorizer", {x}, attributes) == floats({2, 3}, {1, 10, 100, 1, 10, 0}));
  attributes["ngram_counts"] = Ints{0, 9};
  CHECK_THROWS_WITH(run("TfIdfVectorizer", {x}, attributes), says("within the pool"));
}

}  // namespace sprat::test
