// Small networks with a free size, for the tests of faults and threads.
#pragma once

#include <sprat/builder.hpp>

#include "tests/api/checks.hpp"

namespace sprat::test {

inline constexpr int64_t width = 128;

// Always the same numbers, between -`size` and `size`.
Floats noise(int64_t count, float size = 1);

// Each takes float32[rows, width], where the rows are a multiple of 4.
Builder convolutional();
Builder transformer();
// An If on the rows being over 16, a Loop, sequences, and sizes that depend on the data.
Builder branching();
// Its input "past" is for the output "present".
Builder decoder();

// An input for them, of at most 128 rows.
View rows_of_noise(int64_t rows);

// The first output for such an input.
Floats answer(const Model& model, int64_t rows, const RunOptions& options = {});

// Whether they differ by no more than another order of arithmetic may cause.
bool are_close(const Floats& got, const Floats& wanted);

}  // namespace sprat::test
