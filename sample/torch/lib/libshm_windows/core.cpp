// This source lies under torch/lib, where the build also puts its DLLs.
extern "C" __declspec(dllexport) int libshm_init() {
  return 0;
}
