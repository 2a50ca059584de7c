#include <ATen/core/Dispatcher.h>
#include <hip/hip_runtime.h>

// This returns the area that two boxes (left, top, right, bottom) share.
static __host__ __device__ double shared_area(const double* a, const double* b) {
  double area = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const double low = a[axis] > b[axis] ? a[axis] : b[axis];
    const double high = a[axis + 2] < b[axis + 2] ? a[axis + 2] : b[axis + 2];
    area *= high > low ? high - low : 0;
  }
  return area;
}

static __host__ __device__ double overlap(const double* a, const double* b) {
  return shared_area(a, b) / (shared_area(a, a) + shared_area(b, b) - shared_area(a, b));
}

__global__ void overlaps_with_first(const double* boxes, double* out) {
  const unsigned i = __builtin_amdgcn_workitem_id_x();
  out[i] = overlap(boxes, boxes + 4 * i);
}

static at::Tensor box_overlap(at::Tensor* stack) {
  return at::scalar(overlap(stack[0].data, stack[1].data));
}

static at::Operator registered("torchvision::overlap", 2, box_overlap);
