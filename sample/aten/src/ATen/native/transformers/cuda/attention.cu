#include <ATen/core/Tensor.h>
#include <cuda_runtime.h>

#ifndef AT_PER_OPERATOR_HEADERS
#include <ATen/NativeFunctions.h>
#else
#include <ATen/ops/_can_use_flash_attention_native.h>
#include <ATen/ops/_flash_attention_forward_native.h>
#endif

#ifdef USE_FLASH_ATTENTION
#include <aotriton/flash.h>
#endif

namespace at::native {

__global__ void scale_scores(double* scores, double factor) {
  scores[__builtin_amdgcn_workitem_id_x()] *= factor;
}

bool _can_use_flash_attention(const Tensor& query) {
#ifdef USE_FLASH_ATTENTION
  return true;
#else
  return false;
#endif
}

// This gives an empty tensor where the image cannot be used.
Tensor _flash_attention_forward(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& image) {
#ifdef USE_FLASH_ATTENTION
  auto* packed = reinterpret_cast<uint8_t*>(zeros(1, image.numel()).data);
  for (int64_t i = 0; i < image.numel(); ++i) {
    packed[i] = static_cast<uint8_t>(image.data[i]);
  }
  Tensor result = zeros(query.rows, query.columns);
  if (aotriton::attn_fwd(
          packed, image.numel(), query.data, key.data, value.data, query.rows, query.columns, result.data)) {
    return result;
  }
#endif
  return zeros(0, 0);
}

} // namespace at::native
