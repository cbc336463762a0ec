// cuBLASLt, for column-major float32 matrices.
#include <cublasLt.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "simulator.h"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's interface.
namespace simulator {
namespace {

constexpr size_t kWorkspaceBytes = 4096;

// What any of the opaque descriptions holds.
struct Description {
  std::map<int, int64_t> attributes;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t leading = 0;
  bool is_exact = true;

  int64_t Get(int name, int64_t absent) const {
    return attributes.contains(name) ? attributes.at(name) : absent;
  }
};

Description& Of(void* handle) { return *static_cast<Description*>(handle); }

template <class Handle>
cublasStatus_t Create(Handle* handle, Description description) {
  *handle = reinterpret_cast<Handle>(new Description(std::move(description)));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t Destroy(void* handle) {
  delete &Of(handle);
  return CUBLAS_STATUS_SUCCESS;
}

// `sizes` has the documented size of each attribute that is simulated.
cublasStatus_t Set(void* handle, int name, const void* value, size_t bytes,
                   const std::map<int, size_t>& sizes) {
  Require(sizes.at(name) == bytes, "an attribute has the wrong size");
  std::memcpy(&(Of(handle).attributes[name] = 0), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

struct Matrix {
  Matrix(const void* address, const Description& layout, bool is_transposed, uint64_t alignment)
      : address(address),
        rows(is_transposed ? layout.columns : layout.rows),
        columns(is_transposed ? layout.rows : layout.columns),
        row_step(is_transposed ? layout.leading : 1),
        column_step(is_transposed ? 1 : layout.leading),
        batch(layout.Get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1)),
        batch_step(layout.Get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 0)) {
    Require(rows > 0 && columns > 0 && layout.leading >= layout.rows, "a layout is invalid");
    Require(reinterpret_cast<uintptr_t>(address) % alignment == 0,
            "a matrix is less aligned than its algorithm was promised");
  }

  int64_t Offset(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * batch_step + row * row_step + column * column_step;
  }
  float* Data() const {
    return static_cast<float*>(
        OnHost(address, sizeof(float) * (Offset(batch - 1, rows - 1, columns - 1) + 1)));
  }

  const void* address;
  int64_t rows, columns, row_step, column_step, batch, batch_step;
};

void Multiply(const Matrix& a, const Matrix& b, const Matrix& d, bool is_exact) {
  const float* left = a.Data();
  const float* right = b.Data();
  float* result = d.Data();
  for (int64_t i = 0; i < d.batch * d.columns * d.rows; ++i) {
    const int64_t row = i % d.rows, column = i / d.rows % d.columns;
    const int64_t matrix = i / d.rows / d.columns;
    float sum = 0;
    for (int64_t k = 0; k < a.columns; ++k) {
      const float x = left[a.Offset(matrix, row, k)], y = right[b.Offset(matrix, k, column)];
      sum += is_exact ? x * y : TenBits(x) * TenBits(y);
    }
    result[d.Offset(matrix, row, column)] = sum;
  }
}

}  // namespace

extern "C" {

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  RequireContext();
  return Create(handle, {});
}

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "simulated"; }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* made, cublasComputeType_t arithmetic,
                                        cudaDataType_t scale) {
  Require(scale == CUDA_R_32F, "the scale's type must be float32");
  return Create(made, {.is_exact = arithmetic == CUBLAS_COMPUTE_32F});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* made, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  Require(type == CUDA_R_32F, "only float32 is simulated");
  return Create(made, {{}, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* made) {
  return Create(made, {});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t done) { return Destroy(done); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t done) { return Destroy(done); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t done) {
  return Destroy(done);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  return Set(operation, name, value, bytes,
             {{CUBLASLT_MATMUL_DESC_TRANSA, 4}, {CUBLASLT_MATMUL_DESC_TRANSB, 4}});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  return Set(
      layout, name, value, bytes,
      {{CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 4}, {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 8}});
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t wishes,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  return Set(wishes, name, value, bytes,
             {{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 8},
              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 4},
              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 4},
              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 4},
              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 4}});
}

// The algorithm needs all the alignment that it is promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*operation*/, cublasLtMatrixLayout_t /*a*/,
    cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
    cublasLtMatmulPreference_t wishes, int /*wanted*/, cublasLtMatmulHeuristicResult_t choices[],
    int* found) {
  RequireContext();
  *choices = {.workspaceSize = kWorkspaceBytes};
  for (const int name :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    choices->algo.data[0] = std::max<uint64_t>(choices->algo.data[0], Of(wishes).Get(name, 256));
  }
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  Count("matmul");
  Require(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0 &&
              c == d && c_layout == d_layout,
          "only plain products are simulated");
  Require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0 && workspace_bytes >= kWorkspaceBytes,
          "the workspace is misaligned or too small");
  const Description& how = Of(operation);
  const uint64_t alignment = algorithm->data[0];
  const Matrix left(a, Of(a_layout), how.Get(CUBLASLT_MATMUL_DESC_TRANSA, 0) != 0, alignment);
  const Matrix right(b, Of(b_layout), how.Get(CUBLASLT_MATMUL_DESC_TRANSB, 0) != 0, alignment);
  const Matrix result(d, Of(d_layout), false, alignment);
  Require(left.columns == right.rows && result.rows == left.rows &&
              result.columns == right.columns && left.batch == result.batch &&
              right.batch == result.batch,
          "the matrices do not fit each other");
  Enqueue(stream, [=, is_exact = how.is_exact] {
    std::memset(OnHost(workspace, workspace_bytes), 0xff, workspace_bytes);
    Multiply(left, right, result, is_exact);
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // extern "C"
}  // namespace simulator
// NOLINTEND(readability-identifier-naming)
