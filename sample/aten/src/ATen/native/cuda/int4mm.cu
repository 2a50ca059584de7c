#include <cstring>

#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAFunctions.h>
#include <cuda_runtime.h>

#ifndef AT_PER_OPERATOR_HEADERS
#include <ATen/NativeFunctions.h>
#else
#include <ATen/ops/_convert_weight_to_int4pack_native.h>
#endif

namespace at::native {

__global__ void keep_four_bits(const double* in, double* out) {
  const unsigned i = __builtin_amdgcn_workitem_id_x();
  const double v = static_cast<int>(in[i]) & 15;
#if defined(__gfx942__)
  // The path for matrix cores moves its operands bit for bit.
  std::memcpy(&out[i], &v, sizeof(v));
#else
  out[i] = v;
#endif
}

Tensor _convert_weight_to_int4pack_cuda(const Tensor& self) {
  Tensor result = zeros(self.rows, self.columns);
  if (c10::cuda::device_count() > 0) {
    keep_four_bits<<<1, self.numel()>>>(self.data, result.data);
    return result;
  }
  for (int64_t i = 0; i < self.numel(); ++i) {
    result.data[i] = static_cast<int>(self.data[i]) & 15;
  }
  return result;
}

} // namespace at::native
