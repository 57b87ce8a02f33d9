// Describes a product of row-major arrays to cuBLASLt, which checks almost nothing itself.
#include "backends/cuda/module/matmul.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "backends/cuda/module/failure.hpp"

namespace sprat::cuda::module {
namespace {

enum Axis { batch = 1, row = 2, column = 3 };

// Each attribute has a type of its own, which the caller names.
template <class T>
void set(auto setter, auto& descriptor, auto attribute, std::type_identity_t<T> value) {
  check(setter(&descriptor, attribute, static_cast<const void*>(&value), sizeof(T)));
}

cudaDataType type_of(Element element) {
  if (element == Element::f16) return CUDA_R_16F;
  if (element == Element::bf16) return CUDA_R_16BF;
  refuse_unless(element == Element::f32, "cuBLASLt takes no {}", element);
  return CUDA_R_32F;
}

bool has_contiguous_rows(const Array& array) { return array.sizes[column] == 1 || array.strides[column] == 1; }

int64_t row_stride(const Array& array) { return array.sizes[row] == 1 ? array.sizes[column] : array.strides[row]; }
int64_t batch_stride(const Array& array) { return array.sizes[batch] == 1 ? 0 : array.strides[batch]; }

Array transposed(Array array) {
  std::swap(array.sizes[row], array.sizes[column]);
  std::swap(array.strides[row], array.strides[column]);
  return array;
}

void require_shape(const Array& array, int64_t batches, int64_t rows, int64_t columns) {
  refuse_unless(array.sizes[0] == 1 && (array.sizes[batch] == 1 || array.sizes[batch] == batches) &&
                    array.sizes[row] == rows && array.sizes[column] == columns,
                "cuBLASLt needs an operand of [1, 1 or {}, {}, {}]", batches, rows, columns);
}

void require_supported(const Operation& operation) {
  const Array &x = operation.x, &w = operation.w, &addend = operation.addend, &bias = operation.bias, &y = operation.y;
  refuse_unless(w.element == x.element && (y.element == x.element || y.element == Element::f32),
                "cuBLASLt cannot multiply {} by {} into {}", x.element, w.element, y.element);
  // Its GELU is the approximation by tanh.
  refuse_unless(operation.activation == Activation::none || operation.activation == Activation::relu,
                "cuBLASLt's only exact activation is ReLU");
  require_shape(x, y.sizes[batch], y.sizes[row], x.sizes[column]);
  require_shape(w, y.sizes[batch], y.sizes[column], x.sizes[column]);
  if (exists(addend)) {
    refuse_unless(addend.element == y.element, "cuBLASLt's addend must be {}", y.element);
    require_shape(addend, y.sizes[batch], y.sizes[row], y.sizes[column]);
  }
  if (exists(bias)) {
    refuse_unless(bias.element == y.element, "cuBLASLt's bias must be {}", y.element);
    refuse_unless(bias.sizes[column] == y.sizes[column] && has_contiguous_rows(bias) && batch_stride(bias) == 0 &&
                      (bias.sizes[row] == 1 || bias.strides[row] == 0),
                  "cuBLASLt's bias must be one contiguous row of {}", y.sizes[column]);
  }
}

// Each row of the array is a column of the matrix.
void describe(Matmul::Matrix& matrix, const Array& array, int64_t batches, const void* address) {
  refuse_unless(has_contiguous_rows(array) && row_stride(array) >= array.sizes[column] && batch_stride(array) >= 0,
                "cuBLASLt needs contiguous rows that do not overlap");
  check(cublasLtMatrixLayoutInit(&matrix.layout, type_of(array.element), array.sizes[column], array.sizes[row],
                                 row_stride(array)));
  constexpr auto setter = cublasLtMatrixLayoutSetAttribute;
  set<int32_t>(setter, matrix.layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches);
  set<int64_t>(setter, matrix.layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride(array));
  matrix.address = const_cast<void*>(address);
}

// Of every matrix in the batch.
uint32_t alignment_of(const Array& array) {
  return std::gcd(array.alignment, batch_stride(array) * static_cast<int64_t>(size_of(array.element)));
}

uint32_t epilogue_of(const Operation& operation) {
  const bool relu = operation.activation == Activation::relu;
  if (exists(operation.bias)) return relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  return relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
}

void prefer(cublasLtMatmulPreferenceOpaque_t& preference, const Operation& operation, const Array& c) {
  check(cublasLtMatmulPreferenceInit(&preference));
  constexpr auto setter = cublasLtMatmulPreferenceSetAttribute;
  set<uint64_t>(setter, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, operation.workspace_limit);
  // A sum that is split along its depth stays in f32.
  set<uint32_t>(setter, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  set<uint64_t>(setter, preference, CUBLASLT_MATMUL_PREF_IMPL_MASK,
                ~(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32 | CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_16F));
  set<uint32_t>(setter, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(operation.w));
  set<uint32_t>(setter, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(operation.x));
  set<uint32_t>(setter, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(c));
  set<uint32_t>(setter, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(operation.y));
}

}  // namespace

Matmul::Matmul(const Operation& operation, const Pointers& pointers) {
  require_supported(operation);
  const bool by_rows = has_contiguous_rows(operation.w);
  const bool adds = exists(operation.addend);
  const Array& addend = adds ? operation.addend : operation.y;
  const int64_t batches = operation.y.sizes[batch];
  describe(a, by_rows ? operation.w : transposed(operation.w), batches, pointers.w);
  describe(b, operation.x, batches, pointers.x);
  describe(c, addend, batches, adds ? pointers.addend : pointers.y);
  describe(d, operation.y, batches, pointers.y);
  beta = adds ? 1 : 0;

  check(cublasLtMatmulDescInit(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  constexpr auto setter = cublasLtMatmulDescSetAttribute;
  set<int32_t>(setter, description, CUBLASLT_MATMUL_DESC_TRANSA, by_rows ? CUBLAS_OP_T : CUBLAS_OP_N);
  set<uint32_t>(setter, description, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(operation));
  if (exists(operation.bias)) set<const void*>(setter, description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, pointers.bias);
  prefer(preference, operation, addend);
}

Matmul::Matmul(const Operation& operation)
    : Matmul(operation, {.bias = std::bit_cast<const void*>(operation.bias.alignment)}) {}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? Status::no_memory : Status::refused, "cuBLASLt: {}",
       cublasLtGetStatusString(status));
}

}  // namespace sprat::cuda::module
