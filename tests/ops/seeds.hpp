// With SPRAT_TEST_SEEDS set to a folder, the calls that the tests make are written there as models, for the fuzzers.
#pragma once

#include "tests/ops/calls.hpp"

namespace sprat::test {

void keep_as_seed(const Call& call, const std::vector<Input>& inputs);

}  // namespace sprat::test
