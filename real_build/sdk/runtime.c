/* What the SDK's stub DLLs do: report that there is no GPU. */
enum { NO_DEVICE = 100 };

int succeed(void) { return 0; }
int fail(void) { return NO_DEVICE; }
const char* describe(void) { return "no ROCm-capable device is detected"; }
void* keep_fat_binary(void* wrapper) { return wrapper; }

int count_devices(int* count) {
  *count = 0;
  return NO_DEVICE;
}
