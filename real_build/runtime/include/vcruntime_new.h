#pragma once
#include <stddef.h>

namespace std {
enum class align_val_t : size_t {};
struct nothrow_t {
  explicit nothrow_t() = default;
};
extern const nothrow_t nothrow;
}

#define _DECLARE_ALLOCATORS(NEW, DELETE)                                \
  void* NEW(size_t);                                                    \
  void* NEW(size_t, const std::nothrow_t&) noexcept;                    \
  void* NEW(size_t, std::align_val_t);                                  \
  void* NEW(size_t, std::align_val_t, const std::nothrow_t&) noexcept;  \
  inline void* NEW(size_t, void* place) noexcept { return place; }      \
  void DELETE(void*) noexcept;                                          \
  void DELETE(void*, size_t) noexcept;                                  \
  void DELETE(void*, const std::nothrow_t&) noexcept;                   \
  void DELETE(void*, std::align_val_t) noexcept;                        \
  void DELETE(void*, size_t, std::align_val_t) noexcept;                \
  void DELETE(void*, std::align_val_t, const std::nothrow_t&) noexcept; \
  inline void DELETE(void*, void*) noexcept {}

_DECLARE_ALLOCATORS(operator new, operator delete)
_DECLARE_ALLOCATORS(operator new[], operator delete[])
