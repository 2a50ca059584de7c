#pragma once
#include <crtdefs.h>

typedef struct __declspec(align(16)) {
  unsigned long long part[2];
} jmp_buf[16];

#ifdef __cplusplus
extern "C" {
#endif
int __cdecl _setjmp(jmp_buf);
__declspec(noreturn) void __cdecl longjmp(jmp_buf, int);
#ifdef __cplusplus
}
#endif

#define setjmp _setjmp
