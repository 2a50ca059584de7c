#include <ATen/core/Dispatcher.h>

static at::Tensor gain(at::Tensor* stack) {
  for (int64_t i = 0; i < stack[0].numel(); ++i) {
    stack[0].data[i] *= stack[1](0, 0);
  }
  return stack[0];
}

static at::Operator registered("torchaudio::gain", 2, gain);
