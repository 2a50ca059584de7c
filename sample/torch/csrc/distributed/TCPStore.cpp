#include <c10/macros/Export.h>
#include <uv.h>

namespace c10d {

TORCH_API unsigned libuv_version() {
  return uv_version();
}

} // namespace c10d
