#pragma once
#include <ATen/core/Tensor.h>

namespace at {

// An operator registers itself when its DLL is loaded.
struct Operator {
  using Kernel = Tensor (*)(Tensor* stack);

  TORCH_API Operator(const char* name, int arity, Kernel kernel);
  TORCH_API static const Operator* find(const char* name);

  const char* name;
  int arity;
  Kernel kernel;
  const Operator* previous;
};

inline Tensor box(const Tensor& result) { return result; }
inline Tensor box(bool result) { return scalar(result); }

} // namespace at
