#pragma once

#ifdef CAFFE2_BUILD_MAIN_LIB
#define TORCH_API __declspec(dllexport)
#else
#define TORCH_API __declspec(dllimport)
#endif

#ifdef C10_CUDA_BUILD_MAIN_LIB
#define C10_CUDA_API __declspec(dllexport)
#else
#define C10_CUDA_API __declspec(dllimport)
#endif
