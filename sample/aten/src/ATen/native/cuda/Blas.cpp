#include <ATen/core/Tensor.h>
#include <cublas_v2.h>

#ifndef AT_PER_OPERATOR_HEADERS
#include <ATen/NativeFunctions.h>
#else
#include <ATen/ops/mm_native.h>
#endif

namespace at::native {

Tensor mm_cuda(const Tensor& self, const Tensor& mat2) {
  Tensor result = zeros(self.rows, mat2.columns);
  // BLAS counts in columns, so the operands swap.
  cublasDgemm(mat2.columns, self.rows, self.columns, mat2.data, self.data, result.data);
  return result;
}

Tensor& _int_mm_out_cuda(const Tensor& self, const Tensor& mat2, Tensor& result) {
  const Tensor product = mm_cuda(self, mat2);
  for (int64_t i = 0; i < product.numel(); ++i) {
    result.data[i] = static_cast<int32_t>(product.data[i]);
  }
  return result;
}

Tensor _int_mm_cuda(const Tensor& self, const Tensor& mat2) {
  Tensor result = zeros(self.rows, mat2.columns);
  return _int_mm_out_cuda(self, mat2, result);
}

} // namespace at::native
