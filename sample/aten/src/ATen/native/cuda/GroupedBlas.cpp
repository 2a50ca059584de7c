#include <ATen/core/Tensor.h>
#include <rocblas/rocblas.h>

#ifndef AT_PER_OPERATOR_HEADERS
#include <ATen/NativeFunctions.h>
#else
#include <ATen/ops/mm_native.h>
#endif

namespace at::native {

Tensor _grouped_mm_cuda(const Tensor& self, const Tensor& mat2) {
  rocblas_initialize();
  return mm_cuda(self, mat2);
}

} // namespace at::native
