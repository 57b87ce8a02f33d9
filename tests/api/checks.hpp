// Assertions on what the C++ API returns and throws.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <sprat/sprat.hpp>
#include <string>
#include <vector>

namespace sprat::test {

using Floats = std::vector<float>;

template <class T = float>
std::vector<T> contents(const View& view) {
  const Span<T> values = view.values<T>();
  return {values.begin(), values.end()};
}

template <class Call>
void check_error(ErrorCode code, const std::string& words, const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    CHECK_THAT(error.what(), Catch::Matchers::ContainsSubstring(words));
    CHECK(error.code() == code);
    return;
  }
  FAIL("no error, though one was expected to say: " << words);
}

}  // namespace sprat::test
