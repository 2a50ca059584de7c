#pragma once
#include <ATen/Config.h>
#include <c10/macros/Export.h>
#include <stdint.h>

namespace at {

// A tensor is a matrix of doubles that does not own its data.
struct Tensor {
  double* data;
  int64_t rows;
  int64_t columns;

  int64_t numel() const { return rows * columns; }
  double& operator()(int64_t row, int64_t column) const { return data[row * columns + column]; }
};

// The memory lives until release_tensors().
TORCH_API Tensor zeros(int64_t rows, int64_t columns);
TORCH_API Tensor scalar(double value);
TORCH_API void release_tensors();

} // namespace at
