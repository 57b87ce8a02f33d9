// What gathers and scatters share: each element of one tensor is paired with the element of the data that an index
// picks.
#pragma once

#include <array>

#include "backends/backend.hpp"

namespace sprat {

struct Picking {
  enum class Form : uint8_t {
    slices,    // Gather: the axes of the indices take the place of the picked one.
    tuples,    // GatherND: the last axis of the indices lists the entries, and their first axes are the data's.
    elements,  // GatherElements: the indices have all the axes of the data.
  };

  // Empty unless the problem is a gather whose indices have a fixed number of entries.
  static std::optional<Picking> of_gather(const Problem& problem);

  // In which to walk the picked tensor, so that the data is read as it lies.
  Extents order(const Strided& data, int picked_rank) const;
  // Along the axes of `picked`: itself, the data at index 0, and the indices.
  std::array<Strided, 3> views(const Strided& picked, const Strided& data, const Strided& indices) const;

  Form form = Form::slices;
  int first_axis = 0;  // Of those of the data that an index picks.
  int entries = 1;
};

}  // namespace sprat
