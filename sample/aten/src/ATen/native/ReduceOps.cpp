#include <ATen/core/Tensor.h>

#ifndef AT_PER_OPERATOR_HEADERS
#include <ATen/NativeFunctions.h>
#else
#include <ATen/ops/_threads_in_team_native.h>
#include <ATen/ops/sum_native.h>
#endif

namespace at::native {

Tensor sum_cpu(const Tensor& self) {
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int64_t i = 0; i < self.numel(); ++i) {
    total += self.data[i];
  }
  return scalar(total);
}

Tensor _threads_in_team_cpu(const Tensor& wanted) {
  int threads = 0;
#pragma omp parallel num_threads(static_cast<int>(wanted(0, 0))) reduction(+ : threads)
  threads += 1;
  return scalar(threads);
}

} // namespace at::native
