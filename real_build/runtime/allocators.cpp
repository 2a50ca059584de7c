// new and delete, which every module links statically.
#include <malloc.h>
#include <stdlib.h>
#include <vcruntime_exception.h>
#include <vcruntime_new.h>

using Alignment = std::align_val_t;
using Quiet = const std::nothrow_t&;

static void* checked(void* block) { return block ? block : throw std::bad_alloc(); }
static void* plain(size_t size) { return malloc(size ? size : 1); }
static void* aligned(size_t size, Alignment to) { return _aligned_malloc(size ? size : 1, size_t(to)); }

#define DEFINE_ALLOCATORS(NEW, DELETE)                                               \
  void* NEW(size_t size) { return checked(plain(size)); }                            \
  void* NEW(size_t size, Quiet) noexcept { return plain(size); }                     \
  void* NEW(size_t size, Alignment to) { return checked(aligned(size, to)); }        \
  void* NEW(size_t size, Alignment to, Quiet) noexcept { return aligned(size, to); } \
  void DELETE(void* block) noexcept { free(block); }                                 \
  void DELETE(void* block, size_t) noexcept { free(block); }                         \
  void DELETE(void* block, Quiet) noexcept { free(block); }                          \
  void DELETE(void* block, Alignment) noexcept { _aligned_free(block); }             \
  void DELETE(void* block, size_t, Alignment) noexcept { _aligned_free(block); }     \
  void DELETE(void* block, Alignment, Quiet) noexcept { _aligned_free(block); }

DEFINE_ALLOCATORS(operator new, operator delete)
DEFINE_ALLOCATORS(operator new[], operator delete[])
