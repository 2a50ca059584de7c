#pragma once
#include <string.h>

enum hipError_t { hipSuccess = 0, hipErrorNoDevice = 100 };
typedef struct ihipStream_t* hipStream_t;

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern "C" {
hipError_t hipGetDeviceCount(int* count);
hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, hipStream_t);
hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, hipStream_t = nullptr);
}

#ifdef __HIP__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))

static inline __device__ void* memcpy(void* to, const void* from, size_t size) {
  return __builtin_memcpy(to, from, size);
}
#endif
