#include <c10/cuda/CUDAFunctions.h>
#include <cuda_runtime.h>

int c10::cuda::device_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}
