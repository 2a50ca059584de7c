#pragma once

// This computes the column-major c = a * b, with fewer arguments than the real function.
extern "C" int hipblasDgemm(int m, int n, int k, const double* a, const double* b, double* c);
