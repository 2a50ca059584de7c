#pragma once
#include <c10/macros/Export.h>

namespace c10::cuda {
C10_CUDA_API int device_count();
}
