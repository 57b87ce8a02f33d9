// Gathers: their shape rules, references and lowerings.
#include "ops/indexing/gather.hpp"

#include "ops/lowering.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

int64_t count_between(const Tensor& tensor, int first_axis, int end_axis) {
  return count_of(between(tensor.extents(), first_axis, end_axis));
}

// Appends slices of `data` to `output`. A slice spans the axes from `first_axis` on.
class SliceCopier {
 public:
  SliceCopier(const Tensor& data, int first_axis, const Tensor& output)
      : from_(data.bytes()),
        to_(output.bytes()),
        slice_bytes_(count_between(data, first_axis, data.rank()) * size_of(data.element())) {}

  void append(int64_t slice) {
    std::memcpy(to_, from_ + slice * slice_bytes_, slice_bytes_);
    to_ += slice_bytes_;
  }

 private:
  const std::byte* from_;
  std::byte* to_;
  size_t slice_bytes_;
};

}  // namespace

int64_t index_in(int64_t index, int64_t size) {
  require(index >= -size && index < size, "the index {} is out of range for an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

void require_indices(const Fact& indices) {
  require(is_integer(indices.element), "the indices are {}, but must be integers", indices.element);
}

Fact Gather::infer(Facts inputs) const {
  const Fact& data = inputs[0];
  require_indices(inputs[1]);
  require(axis >= 0 && axis < data.rank(), "the data has rank {}, so no axis {}", data.rank(), axis);
  const Shape front = joined(between(data.shape, 0, axis), inputs[1].shape);
  return {data.element, joined(front, between(data.shape, axis + 1, data.rank()))};
}

void Gather::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const Tensor& data = inputs[0];
  const Tensor& indices = inputs[1];
  const int64_t size = data.extents()[axis];
  const int64_t outer_count = count_between(data, 0, axis);
  SliceCopier copier(data, axis + 1, output);
  for (int64_t outer = 0; outer < outer_count; ++outer) {
    for (int64_t i = 0; i < indices.count(); ++i) copier.append(outer * size + index_in(indices.get<int64_t>(i), size));
  }
}

std::optional<Fact> GatherND::infer(Facts inputs) const {
  const Fact& data = inputs[0];
  const Fact& indices = inputs[1];
  require_indices(indices);
  require(batch_axes >= 0 && batch_axes < std::min(data.rank(), indices.rank()),
          "there are {} batch axes, but must be fewer than the data and the indices have", batch_axes);
  for (int axis = 0; axis < batch_axes; ++axis) {
    require(may_equal(data.shape[axis], indices.shape[axis]), "batch axis {} is {} in the data, but {} in the indices",
            axis, data.shape[axis], indices.shape[axis]);
  }
  if (!indices.dim(-1).is_known()) return {};
  const int64_t depth = indices.dim(-1).value();
  require(depth >= 1 && depth <= data.rank() - batch_axes, "an index has {} entries, but must have 1 to {}", depth,
          data.rank() - batch_axes);
  const Shape slice = between(data.shape, batch_axes + static_cast<int>(depth), data.rank());
  return Fact{data.element, joined(between(indices.shape, 0, indices.rank() - 1), slice)};
}

void GatherND::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const Tensor& data = inputs[0];
  const Tensor& indices = inputs[1];
  const int end_axis = batch_axes + static_cast<int>(indices.extents().back());
  const int64_t entries_per_batch = count_between(indices, batch_axes, indices.rank());
  SliceCopier copier(data, end_axis, output);
  for (int64_t entry = 0; entry < indices.count();) {
    int64_t slice = entry / entries_per_batch;
    for (int axis = batch_axes; axis < end_axis; ++axis) {
      slice = slice * data.extents()[axis] + index_in(indices.get<int64_t>(entry++), data.extents()[axis]);
    }
    copier.append(slice);
  }
}

Fact GatherElements::infer(Facts inputs) const {
  const Fact& data = inputs[0];
  const Fact& indices = inputs[1];
  require_indices(indices);
  require(axis >= 0 && axis < data.rank(), "the data has rank {}, so no axis {}", data.rank(), axis);
  require_rank(indices, data.rank(), "the indices");
  for (int i = 0; i < data.rank(); ++i) {
    require(i == axis || may_be_size(data.shape[i] - indices.shape[i]),
            "axis {} is {} in the indices, but only {} in the data", i, indices.shape[i], data.shape[i]);
  }
  return {data.element, indices.shape};
}

void GatherElements::reference(Tensors inputs, const Tensor& output) const {
  const Strided data = Strided::dense(inputs[0].extents());
  SliceCopier copier(inputs[0], data.rank(), output);
  int64_t next = 0;
  for_each_index(output.extents(), [&](Extents index) {
    index[axis] = index_in(inputs[1].get<int64_t>(next++), data.extents[axis]);
    copier.append(data.at(index));
  });
}

Value gather(Value data, Value indices, int axis) { return emit(Gather{axis_in(axis, data.rank())}, {data, indices}); }

Value gather_elements(Value data, Value indices, int axis) {
  return emit(GatherElements{axis_in(axis, data.rank())}, {data, indices});
}

namespace {

Value lower_gather_elements(Arguments& call) { return gather_elements(call[0], call[1], call.axis(0)); }

Value lower_gather_nd(Arguments& call) {
  const int64_t batch_axes = call.integer("batch_dims", 0);
  require(batch_axes >= 0 && batch_axes < call[0].rank(), "batch_dims is {}, but must be below the data's rank {}",
          batch_axes, call[0].rank());
  return emit(GatherND{static_cast<int>(batch_axes)}, call.inputs());
}

const Registered<Lowering> lowerings{
    {"Gather", 2, 2, Work::movement, [](Arguments& call) { return emit(Gather{call.axis(0)}, call.inputs()); }},
    {"GatherElements", 2, 2, Work::movement, lower_gather_elements},
    {"GatherND", 2, 2, Work::movement, lower_gather_nd},
};

}  // namespace
}  // namespace sprat
