/* The functions behind the stub SDK's exports: a runtime that finds no GPU. */

int _fltused;

int succeed(void) { return 0; }

int no_device(void) { return 100; /* hipErrorNoDevice */ }

void* keep_fat_binary(void* binary) { return binary; }

int multiply(int m, int n, int k, const double* a, const double* b, double* c) {
  for (int column = 0; column < n; ++column) {
    for (int row = 0; row < m; ++row) {
      double sum = 0;
      for (int i = 0; i < k; ++i) {
        sum += a[i * m + row] * b[column * k + i];
      }
      c[column * m + row] = sum;
    }
  }
  return 0;
}
