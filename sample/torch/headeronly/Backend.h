#pragma once

// Hipify rewrites this file in place.
#define TORCH_DEVICE_COUNTER "cudaGetDeviceCount"
