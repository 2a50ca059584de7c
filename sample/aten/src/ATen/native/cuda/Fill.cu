#include <cuda_runtime.h>

namespace at::native {

__global__ void fill(double* out, double value) {
  out[__builtin_amdgcn_workitem_id_x()] = value;
}

} // namespace at::native
