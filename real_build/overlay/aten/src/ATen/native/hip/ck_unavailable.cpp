// Takes the place of the kernels that need composable_kernel.
#include <ATen/native/hip/ck_bgemm.h>
#include <ATen/native/hip/ck_gemm.h>

#define UNAVAILABLE(FUNCTION, ARGUMENTS, TYPE)                     \
  template <>                                                      \
  void FUNCTION<TYPE>(ARGUMENTS(TYPE)) {                           \
    TORCH_CHECK(false, "This build has no composable_kernel.");    \
  }

namespace at::native {
UNAVAILABLE(gemm_internal_ck, CUDABLAS_GEMM_ARGTYPES, double)
UNAVAILABLE(gemm_internal_ck, CUDABLAS_GEMM_ARGTYPES, float)
UNAVAILABLE(gemm_internal_ck, CUDABLAS_GEMM_ARGTYPES, at::Half)
UNAVAILABLE(gemm_internal_ck, CUDABLAS_GEMM_ARGTYPES, at::BFloat16)
UNAVAILABLE(bgemm_internal_ck, CUDABLAS_BGEMM_ARGTYPES, at::BFloat16)
}
