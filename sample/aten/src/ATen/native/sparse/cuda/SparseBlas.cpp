#include <ATen/core/Tensor.h>

#ifndef AT_PER_OPERATOR_HEADERS
#include <ATen/NativeFunctions.h>
#else
#include <ATen/ops/mm_native.h>
#endif

namespace at::native {

Tensor bmm_sparse_csr_cuda(const Tensor& self, const Tensor& mat2) {
  return mm_cuda(self, mat2);
}

} // namespace at::native
