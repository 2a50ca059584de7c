#include <ATen/core/Dispatcher.h>
#include <hip/hip_runtime.h>

static __host__ __device__ double multiply_and_add(double a, double x, double y) { return a * x + y; }

__global__ void axpy_kernel(double a, const double* x, const double* y, double* out) {
  const unsigned i = __builtin_amdgcn_workitem_id_x();
  out[i] = multiply_and_add(a, x[i], y[i]);
}

// The stub SDK has no device, so the operator computes on the host.
static at::Tensor axpy(at::Tensor* stack) {
  const at::Tensor &a = stack[0], &x = stack[1], &y = stack[2];
  at::Tensor out = at::zeros(x.rows, x.columns);
  for (int64_t i = 0; i < x.numel(); ++i) {
    out.data[i] = multiply_and_add(a.data[0], x.data[i], y.data[i]);
  }
  return out;
}

static at::Operator registered("sample_axpy::axpy", 3, axpy);
