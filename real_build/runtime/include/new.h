#pragma once
#include <vcruntime_new.h>

namespace std {
typedef void (*new_handler)();
__declspec(dllimport) new_handler __cdecl set_new_handler(new_handler) noexcept;
new_handler get_new_handler() noexcept;
}
