#include <ATen/core/Tensor.h>
#include <math.h>
#include <miopen/miopen.h>

#ifndef AT_PER_OPERATOR_HEADERS
#include <ATen/NativeFunctions.h>
#else
#include <ATen/ops/miopen_ctc_loss_native.h>
#endif

namespace at::native {

bool _use_miopen_ctc_loss(const Tensor& log_probs, const Tensor& targets) {
  return miopenCreate() == 0 && targets.numel() <= log_probs.rows;
}

// This takes one sequence, with label 0 as the blank. The states are the targets with a blank around each.
Tensor miopen_ctc_loss(const Tensor& log_probs, const Tensor& targets) {
  const int64_t states = 2 * targets.numel() + 1;
  auto label = [&](int64_t state) { return state % 2 ? static_cast<int64_t>(targets.data[state / 2]) : 0; };
  Tensor paths = zeros(log_probs.rows + 1, states);
  paths(0, 0) = 1;
  for (int64_t time = 0; time < log_probs.rows; ++time) {
    for (int64_t state = 0; state < states; ++state) {
      double arriving = paths(time, state) + (state > 0 ? paths(time, state - 1) : 0);
      if (state > 1 && label(state) != label(state - 2)) {
        arriving += paths(time, state - 2);
      }
      paths(time + 1, state) = arriving * exp(log_probs(time, label(state)));
    }
  }
  const double* last = &paths(log_probs.rows, states - 1);
  return scalar(-log(last[0] + (states > 1 ? last[-1] : 0)));
}

} // namespace at::native
