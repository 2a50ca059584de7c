// Symbols that compiled code refers to. Stack checks are accepted and not made.
static void no_destructor() {}

extern "C" {
extern void (*const type_info_vtable[])() __asm__("??_7type_info@@6B@") = {no_destructor};
alignas(16) void* __type_info_root_node[2];

int _fltused = 0x9875;
int __isa_available = 1;  // SSE2, for the libraries that MSVC compiled
unsigned long long __security_cookie = 0x2B992DDFA232;
// Callers count on it to keep every register.
__attribute__((naked)) void __security_check_cookie() { __asm__("ret"); }
int __GSHandlerCheck() { return 1; }  // ExceptionContinueSearch
}
