/* Rust's standard library imports ProcessPrng, which Wine 8 lacks. */
__declspec(dllimport) unsigned char SystemFunction036(void* buffer, unsigned size); /* RtlGenRandom */

__declspec(dllexport) int ProcessPrng(void* buffer, unsigned long long size) {
  return SystemFunction036(buffer, (unsigned)size);
}
