// Stands in for cublasLtMatmul: reads its descriptors back, holds them to its documented rules, and computes.
#include <algorithm>

#include "backends/cuda/module/matmul.hpp"
#include "tests/simulator/libraries_computation.hpp"

namespace sprat::cuda::module {
namespace {

// The heuristic needs a GPU, so these algorithms are made up. The first has a workspace, so that most tests pass one.
constexpr uint64_t pretend_workspaces[] = {1024, 0, 1 << 20};

template <class T>
T get(auto getter, auto& descriptor, auto attribute) {
  T value{};
  size_t written = 0;
  const cublasStatus_t status = getter(&descriptor, attribute, static_cast<void*>(&value), sizeof(value), &written);
  fault_unless(status == CUBLAS_STATUS_SUCCESS && written == sizeof(value), "cuBLASLt cannot read attribute {} back",
               static_cast<int>(attribute));
  return value;
}

template <class T>
T setting(Matmul& matmul, cublasLtMatmulDescAttributes_t attribute) {
  return get<T>(cublasLtMatmulDescGetAttribute, matmul.description, attribute);
}

template <class T>
T preferred(Matmul& matmul, cublasLtMatmulPreferenceAttributes_t attribute) {
  return get<T>(cublasLtMatmulPreferenceGetAttribute, matmul.preference, attribute);
}

Element element_typed(uint32_t type) {
  fault_unless(type == CUDA_R_32F || type == CUDA_R_16F || type == CUDA_R_16BF, "cuBLASLt got type number {}", type);
  return type == CUDA_R_32F ? Element::f32 : type == CUDA_R_16F ? Element::f16 : Element::bf16;
}

// As [1, batch, columns, rows], after the transposition if there is one.
Array array_of(Matmul::Matrix& matrix, int64_t alignment, bool transposed = false) {
  constexpr auto getter = cublasLtMatrixLayoutGetAttribute;
  auto& layout = matrix.layout;
  const int64_t rows = get<uint64_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
  const int64_t columns = get<uint64_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_COLS);
  const auto leading = get<int64_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_LD);
  fault_unless(get<int32_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL,
               "cuBLASLt's epilogues need matrices by columns");
  fault_unless(leading >= rows, "a leading dimension of {} is too small for {} rows", leading, rows);
  Array array{.element = element_typed(get<uint32_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_TYPE)),
              .sizes = {1, get<int32_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT), columns, rows},
              .strides = {0, get<int64_t>(getter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), leading, 1},
              .alignment = alignment};
  if (transposed) {
    std::swap(array.sizes[2], array.sizes[3]);
    std::swap(array.strides[2], array.strides[3]);
  }
  return array;
}

// What the descriptors say.
struct Problem {
  explicit Problem(Matmul& matmul)
      : a(array_of(matmul.a, preferred<uint32_t>(matmul, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                   setting<int32_t>(matmul, CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T)),
        b(array_of(matmul.b, preferred<uint32_t>(matmul, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
                   setting<int32_t>(matmul, CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T)),
        c(array_of(matmul.c, preferred<uint32_t>(matmul, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES))),
        d(array_of(matmul.d, preferred<uint32_t>(matmul, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES))),
        epilogue(setting<uint32_t>(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE)),
        bias(setting<const void*>(matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER)) {}

  Array a, b, c, d;
  uint32_t epilogue;
  const void* bias;
};

void check_rules(Matmul& matmul) {
  const auto [a, b, c, d, epilogue, bias] = Problem(matmul);
  fault_unless(setting<int32_t>(matmul, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) == CUBLAS_COMPUTE_32F &&
                   setting<int32_t>(matmul, CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_32F &&
                   preferred<uint32_t>(matmul, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) ==
                       CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
               "cuBLASLt would not sum in f32");
  fault_unless(
      a.element == b.element && c.element == d.element && (d.element == a.element || d.element == Element::f32),
      "cuBLASLt has no kernel for these types");
  fault_unless(a.sizes[2] == b.sizes[3] && a.sizes[3] == d.sizes[3] && b.sizes[2] == d.sizes[2] &&
                   std::ranges::equal(c.sizes, d.sizes) && a.sizes[1] == d.sizes[1] && b.sizes[1] == d.sizes[1],
               "cuBLASLt's matrices do not fit together");
  fault_unless(d.sizes[1] == 1 || d.strides[1] > 0, "cuBLASLt's results overlap");
  fault_unless(epilogue == CUBLASLT_EPILOGUE_DEFAULT || (epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS) == 0,
               "cuBLASLt's epilogue {} is not simulated", epilogue);
}

class Product : public Computation {
 public:
  explicit Product(const Operation& operation) : operation_(operation) {
    Matmul matmul(operation);
    check_rules(matmul);
    // The heuristic takes the alignment of the bias from the pointer that it is shown.
    const auto shown = reinterpret_cast<uintptr_t>(Problem(matmul).bias);
    bias_alignment_ = shown == 0 ? 256 : shown & -shown;

    const auto limit = preferred<uint64_t>(matmul, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
    int qualified = 0;
    for (const uint64_t& bytes : pretend_workspaces) {
      if (bytes > limit || qualified++ != operation.engine) continue;
      facts.workspace_bytes = bytes;
      set_text(facts.engine, text("pretend{}", &bytes - pretend_workspaces));
    }
    refuse_unless(operation.engine < qualified, "cuBLASLt has no algorithm number {}: only {} qualify",
                  operation.engine, qualified);
  }

  void run(const Pointers& pointers, const Call& call) const override {
    Matmul matmul(operation_, pointers);
    const Problem problem(matmul);
    const Dense a = load(problem.a, matmul.a.address, call);
    const Dense b = load(problem.b, matmul.b.address, call);
    Dense d(std::to_array(problem.d.sizes));
    const int64_t rows = d.sizes[3];
    for_each_index(b.sizes, [&](Index at) {
      add_multiple(&d[{0, at[1], at[2], 0}], matmul.alpha * b[at], &a[{0, at[1], at[3], 0}], rows);
    });
    if (matmul.beta != 0) {
      add_multiple(d.values.data(), matmul.beta, load(problem.c, matmul.c.address, call).values.data(),
                   d.values.size());
    }
    if (problem.epilogue & CUBLASLT_EPILOGUE_BIAS) {
      const Dense bias = load({problem.d.element, {1, 1, 1, rows}, {0, 0, 0, 1}, bias_alignment_}, problem.bias, call);
      for_each_index(d.sizes, [&](Index at) { d[at] += bias[at]; });
    }
    if (problem.epilogue & CUBLASLT_EPILOGUE_RELU) rectify(d);
    store(d, problem.d, matmul.d.address, call);
  }

 private:
  Operation operation_;  // Only to make the descriptors from, as the real device does in each call.
  int64_t bias_alignment_;
};

}  // namespace

std::unique_ptr<Computation> plan_with_cublas(const Operation& operation) {
  return std::make_unique<Product>(operation);
}

}  // namespace sprat::cuda::module
