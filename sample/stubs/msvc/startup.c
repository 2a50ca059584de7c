/* What a DLL needs from the static part of the C runtime. */
#include <stdint.h>

typedef void (*Constructor)(void);

/* The linker sorts every global constructor between these two. */
#pragma section(".CRT$XCA", read)
#pragma section(".CRT$XCZ", read)
__declspec(allocate(".CRT$XCA")) const Constructor __xc_a[1] = {0};
__declspec(allocate(".CRT$XCZ")) const Constructor __xc_z[1] = {0};

int _fltused;
uintptr_t __security_cookie = 0x2B992DDFA232;

__attribute__((naked)) void __security_check_cookie(void) { __asm__("ret"); }

int atexit(Constructor destructor) { return 0; }

int _DllMainCRTStartup(void* module, unsigned long reason, void* reserved) {
  const unsigned long process_attach = 1;
  if (reason == process_attach) {
    for (uintptr_t slot = (uintptr_t)__xc_a; slot < (uintptr_t)__xc_z; slot += sizeof(Constructor)) {
      const Constructor constructor = *(const volatile Constructor*)slot;
      if (constructor) {
        constructor();
      }
    }
  }
  return 1;
}
