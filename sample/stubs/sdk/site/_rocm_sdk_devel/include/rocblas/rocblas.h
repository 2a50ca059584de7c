#pragma once

extern "C" void rocblas_initialize();
