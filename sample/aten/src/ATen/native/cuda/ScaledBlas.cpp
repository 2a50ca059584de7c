#include <ATen/core/Tensor.h>

#ifndef AT_PER_OPERATOR_HEADERS
#include <ATen/NativeFunctions.h>
#else
#include <ATen/ops/mm_native.h>
#endif

namespace at::native {

Tensor _scaled_mm_cuda_v2(const Tensor& self, const Tensor& mat2, const Tensor& scale) {
  Tensor result = mm_cuda(self, mat2);
  for (int64_t i = 0; i < result.numel(); ++i) {
    result.data[i] *= scale(0, 0);
  }
  return result;
}

} // namespace at::native
