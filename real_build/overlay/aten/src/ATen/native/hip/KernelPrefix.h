// Precompiled for every kernel file.
#pragma once
#include <ATen/AccumulateType.h>
#include <ATen/Dispatch.h>
#include <ATen/TensorUtils.h>
#include <ATen/core/Tensor.h>
#include <ATen/hip/Atomic.cuh>
#include <ATen/hip/HIPApplyUtils.cuh>
#include <ATen/hip/HIPContext.h>
#include <ATen/hip/cub.cuh>
#include <ATen/native/Resize.h>
#include <ATen/native/hip/Loops.cuh>

// Kernels are instantiated for float32 and int64 alone, which takes a fraction of the time. A dtype's name with
// _IS_KEPT pasted on expands to a comma for those two, and so moves another macro into third place.
#define Float_IS_KEPT ,
#define Long_IS_KEPT ,
#define THIRD_ARGUMENT(first, second, third, ...) third
#define CHOOSE_CASE(...) THIRD_ARGUMENT(__VA_ARGS__, KEPT_CASE, DROPPED_CASE, )
#define KEPT_CASE(dtype, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(dtype, scalar_t, __VA_ARGS__)
#define DROPPED_CASE(...)
#undef AT_DISPATCH_CASE
#define AT_DISPATCH_CASE(dtype, ...) CHOOSE_CASE(dtype##_IS_KEPT)(dtype, __VA_ARGS__)
