// Reductions. Long ones go in stages of fixed length, which bounds the error and gives threads their parts.

#include "ops/reductions/reduce.hpp"

#include <numeric>

#include "backends/cpu/for_isa.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "ops/reference.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t most_rows = 64;
constexpr int64_t most_length = 8192;
constexpr int64_t most_columns = 2048;
constexpr int64_t page_floats = 1024;

// Folds `rows` rows into one, element by element, and that `repeats` times. Distances count elements.
struct Piece {
  const std::byte* from;
  std::byte* to;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  int64_t repeats = 1;  // More only for contiguous lanes, which are single columns.
  int64_t spacing = 0;
};

// The result is divided by `count` if it is a mean.
using Folder = std::function<void(const Piece& piece, int64_t count)>;

// In as many chains as fill a few vectors.
template <class T, T (*join)(T, T)>
T fold_lane(const T* lane, int64_t length) {
  constexpr int64_t width = 128 / sizeof(T);
  const auto fold_run = [](const T* run, int64_t count, T first) {
    return std::accumulate(run, run + count, first, [](T a, T b) { return join(a, b); });
  };
  if (length < 2 * width) return fold_run(lane + 1, length - 1, *lane);
  std::array<T, width> chains;
  std::copy_n(lane, width, chains.begin());
  int64_t done = width;
  for (; done + width <= length; done += width) {
#pragma GCC unroll 1
    for (int64_t i = 0; i < width; ++i) chains[i] = join(chains[i], lane[done + i]);
  }
  return fold_run(lane + done, length - done, fold_run(chains.data() + 1, width - 1, chains[0]));
}

// Of `count` lanes that start `Spacing` apart, many at once.
template <class T, T (*join)(T, T), int64_t Spacing>
void fold_abreast(const T* from, int64_t length, int64_t pitch, int64_t count, T* to) {
  for (int64_t first = 0; first < count; first += most_columns / Spacing) {
    const int64_t end = std::min(count, first + most_columns / Spacing);
    for (int64_t i = first; i < end; ++i) to[i] = from[i * Spacing];
    for (int64_t row = 1; row < length; ++row) {
      for (int64_t i = first; i < end; ++i) to[i] = join(to[i], from[row * pitch + i * Spacing]);
    }
  }
}

template <class T, T (*join)(T, T)>
void fold_plainly(const Piece& given, int64_t count) {
  const Piece piece = given;
  const auto* from = reinterpret_cast<const T*>(piece.from);
  auto* to = reinterpret_cast<T*>(piece.to);
  if (piece.columns > 1 || piece.pitch != 1) {
    fold_abreast<T, join, 1>(from, piece.rows, piece.pitch, piece.columns, to);
  } else if (piece.spacing == 2) {  // Points, colours and boxes.
    fold_abreast<T, join, 2>(from, piece.rows, 1, piece.repeats, to);
  } else if (piece.spacing == 3) {
    fold_abreast<T, join, 3>(from, piece.rows, 1, piece.repeats, to);
  } else if (piece.spacing == 4) {
    fold_abreast<T, join, 4>(from, piece.rows, 1, piece.repeats, to);
  } else {
    for (int64_t i = 0; i < piece.repeats; ++i) to[i] = fold_lane<T, join>(from + i * piece.spacing, piece.rows);
  }
  for (int64_t i = 0; count > 1 && i < piece.repeats * piece.columns; ++i) to[i] /= static_cast<T>(count);
}

template <class T>
Folder plain_folder(Isa isa, Reduce::Kind kind) {
  if (kind == Reduce::Kind::max) return for_isa<fold_plainly<T, wide::max<T>>>(isa);
  if (kind == Reduce::Kind::min) return for_isa<fold_plainly<T, wide::min<T>>>(isa);
  if (kind == Reduce::Kind::product) return for_isa<fold_plainly<T, wide::multiply<T>>>(isa);
  return for_isa<fold_plainly<T, wide::add<T>>>(isa);
}

Folder vector_folder(Isa isa, Reduce::Kind kind) {
  const Fold fold = kind == Reduce::Kind::max ? Fold::max : (kind == Reduce::Kind::min ? Fold::min : Fold::sum);
  return [&leaves = lanewise_leaves(isa), plain = plain_folder<float>(isa, kind), fold = static_cast<size_t>(fold)](
             const Piece& piece, int64_t count) {
    const auto* from = reinterpret_cast<const float*>(piece.from);
    auto* to = reinterpret_cast<float*>(piece.to);
    const float scale = 1 / static_cast<float>(count);
    if (piece.columns == 1 && piece.pitch == 1) {
      if (piece.rows == piece.spacing && piece.rows <= 4) return plain(piece, count);
      return leaves.fold_each[fold]({from, piece.spacing, to, 1, piece.repeats, piece.rows}, scale);
    }
    // Processors fetch ahead in only a few pages at a time.
    const int64_t together = piece.pitch >= page_floats ? 8 : most_rows;
    std::array<const float*, most_rows> rows;
    for (int64_t first = 0; first < piece.rows; first += together) {
      const int64_t end = std::min(first + together, piece.rows);
      int64_t taken = 0;
      if (first > 0) rows[taken++] = to;
      for (int64_t row = first; row < end; ++row) rows[taken++] = from + row * piece.pitch;
      leaves.fold_together[fold](rows.data(), taken, piece.columns, end == piece.rows ? scale : 1, to);
    }
  };
}

// Null if there is none. The sum for a mean must not wrap before 64 bits.
Folder find_folder(Isa isa, Reduce::Kind kind, Element element) {
  if (kind == Reduce::Kind::mean && !is_float(element) && element != Element::i64) return {};
  // clang-format off
  switch (element) {
    case Element::f32: return kind == Reduce::Kind::product ? plain_folder<float>(isa, kind) : vector_folder(isa, kind);
    case Element::f64: return plain_folder<double>(isa, kind);
    case Element::i32: return plain_folder<int32_t>(isa, kind);
    case Element::i64: return plain_folder<int64_t>(isa, kind);
    case Element::u8: case Element::boolean: return plain_folder<uint8_t>(isa, kind);
    default: return {};
  }
  // clang-format on
}

bool has_contiguous_lanes(const View& view) { return view.extents[2] == 1 && view.strides[1] == 1; }

// Folds each piece of the middle axis of [outer, reduced, inner] into `to`, which is dense [outer, pieces, inner].
Task stage_task(const Folder& fold, int64_t count, const View& from, const View& to) {
  const int64_t pieces = to.extents[1];
  const int64_t inner = to.extents[2];
  const int64_t across = divide_up(inner, most_columns);
  const auto run_share = [=, size = static_cast<int64_t>(size_of(from.element))](Interval share, int /*thread*/) {
    const auto place = [&](const View& view, int64_t outer, int64_t row, int64_t column) {
      return view.bytes() + (outer * view.strides[0] + row * view.strides[1] + column) * size;
    };
    if (pieces == 1 && has_contiguous_lanes(from)) {
      return fold({place(from, share.begin, 0, 0), place(to, share.begin, 0, 0), from.extents[1], 1, 1, share.size(),
                   from.strides[0]},
                  count);
    }
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t outer = i / across / pieces;
      const int64_t piece = i / across % pieces;
      const Interval rows = share_of(from.extents[1], piece, pieces);
      const int64_t column = i % across * most_columns;
      fold({place(from, outer, rows.begin, column), place(to, outer, piece, column), rows.size(),
            std::min(most_columns, inner - column), from.strides[1]},
           count);
    }
  };
  return {.kernel = "reduce", .run = [=, cycles = static_cast<double>(from.count()) / 4](const Workspace& workspace) {
            parallel(workspace.executor, cycles, to.extents[0] * pieces * across, run_share);
          }};
}

// The order of the output's axes that follows from the input's.
Extents output_order(const Extents& order, const Extents& reduced, bool keep_axes) {
  if (keep_axes) return order;
  Extents kept;
  for (const int64_t axis : order) {
    const auto* place = std::ranges::lower_bound(reduced, axis);
    if (place == reduced.end() || *place != axis) kept.push_back(axis - (place - reduced.begin()));
  }
  return kept;
}

void bind_reduce(Binder& binder, const Folder& fold, const Reduce& op) {
  View input = binder.input(0);
  if (input.count() == 0) return reference_step(op).bind(binder);
  const Extents axes = Reduce::axes(binder.facts()).value();
  const auto is_reduced = [&](int64_t axis) { return std::ranges::binary_search(axes, axis); };

  // The kept axes that lie inside all reduced ones stay inside; the others go outside.
  Extents order = order_of(input);
  std::ranges::stable_partition(order, [&](int64_t axis) { return input.extents[axis] == 1; });
  auto* inside = std::find_if(order.rbegin(), order.rend(), is_reduced).base();
  std::stable_partition(order.begin(), inside, std::not_fn(is_reduced));
  int64_t inner = 1;
  for (const int64_t axis : std::span(inside, order.end())) inner *= input.extents[axis];
  const int64_t outer = count_of(binder.output_extents()) / inner;
  const Extents sizes{outer, input.count() / outer / inner, inner};

  auto folded = input.permuted(order).reshaped(sizes);
  if (!folded || !fits(*folded, all_axes(3), Fit::lanes)) {
    input = binder.input(0, order, Fit::dense);
    folded = input.permuted(order).reshaped(sizes);
  }
  for (View from = input.as(folded.value());;) {
    const int64_t pieces = divide_up(from.extents[1], has_contiguous_lanes(from) ? most_length : most_rows);
    if (pieces == 1) {
      const View output = binder.output(output_order(order, axes, op.keep_axes), Fit::dense);
      const Strided result{{outer, 1, inner}, {inner, inner, 1}, output.offset};
      return binder.add(stage_task(fold, op.kind == Reduce::Kind::mean ? sizes[1] : 1, from, output.as(result)));
    }
    const View partial = binder.temporary(from.element, {outer, pieces, inner}, all_axes(3));
    binder.add(stage_task(fold, 1, from, partial));
    from = partial;
  }
}

Offer reduce_kernel(const Problem& problem, Device& device) {
  const auto* reduce = problem.as<Reduce>();
  if (reduce == nullptr || problem.epilogue) return {};
  const Folder fold = find_folder(device.cpu.isa, reduce->kind, problem.inputs[0].element);
  if (!fold) return Decline{"no loop for this kind and type"};
  return Step{[fold, op = *reduce](Binder& binder) { bind_reduce(binder, fold, op); }};
}

const Registered<Kernel> kernels{{"cpu-reduce", reduce_kernel}};

}  // namespace
}  // namespace sprat::cpu
