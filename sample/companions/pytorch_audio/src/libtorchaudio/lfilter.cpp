#include <ATen/core/Dispatcher.h>

// Each output sample is a weighted sum of the latest inputs, less one of the earlier outputs.
static at::Tensor lfilter(at::Tensor* stack) {
  const at::Tensor &input = stack[0], &output_weights = stack[1], &input_weights = stack[2];
  const at::Tensor output = at::zeros(1, input.numel());
  for (int64_t i = 0; i < input.numel(); ++i) {
    double sum = 0;
    for (int64_t lag = 0; lag <= i && lag < input_weights.numel(); ++lag) {
      sum += input_weights(0, lag) * input(0, i - lag) - output_weights(0, lag) * output(0, i - lag);
    }
    output(0, i) = sum / output_weights(0, 0);
  }
  return output;
}

static at::Operator registered("torchaudio::lfilter", 3, lfilter);
