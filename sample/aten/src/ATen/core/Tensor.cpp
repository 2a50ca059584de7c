#include <ATen/core/Tensor.h>
#include <stdlib.h>

namespace at {

struct Block {
  Block* previous;
};
static Block* newest;

Tensor zeros(int64_t rows, int64_t columns) {
  auto* block = static_cast<Block*>(calloc(1, sizeof(Block) + rows * columns * sizeof(double)));
  block->previous = newest;
  newest = block;
  return {reinterpret_cast<double*>(block + 1), rows, columns};
}

Tensor scalar(double value) {
  Tensor result = zeros(1, 1);
  result(0, 0) = value;
  return result;
}

void release_tensors() {
  while (Block* block = newest) {
    newest = block->previous;
    free(block);
  }
}

} // namespace at
