// Runs a module's constructors and destructors, global and thread-local.
#include <stdlib.h>
#include <windows.h>

#pragma comment(lib, "oldnames")
#pragma comment(lib, "kernel32")
#pragma comment(lib, "mingwex")
#pragma comment(linker, "/alternatename:DllMain=default_dll_main")

#define IN_SECTION(name) __attribute__((section(name), used))

using Function = void (*)();

struct Pending {
  Function destructor;
  Pending* next;
};

static SRWLOCK lock;
static Pending* at_module_exit;
static thread_local Pending* at_thread_exit;

static void push(Pending*& list, Function destructor) {
  auto entry = static_cast<Pending*>(malloc(sizeof(Pending)));
  *entry = {destructor, list};
  list = entry;
}

static void drain(Pending*& list) {
  while (Pending* entry = list) {
    list = entry->next;
    entry->destructor();
    free(entry);
  }
}

static void run_between(const Function* first, const Function* last) {
  for (const Function* volatile slot = first; slot != last; slot = slot + 1) {
    if (*slot) (*slot)();
  }
}

extern "C" {
// The linker sorts each kind of constructor between its pair of markers.
IN_SECTION(".CRT$XCA") extern const Function __xc_a[] = {nullptr};
IN_SECTION(".CRT$XCZ") extern const Function __xc_z[] = {nullptr};
IN_SECTION(".CRT$XDA") extern const Function __xd_a[] = {nullptr};
IN_SECTION(".CRT$XDZ") extern const Function __xd_z[] = {nullptr};

int atexit(Function destructor) {
  AcquireSRWLockExclusive(&lock);
  push(at_module_exit, destructor);
  ReleaseSRWLockExclusive(&lock);
  return 0;
}

int __tlregdtor(Function destructor) {
  push(at_thread_exit, destructor);
  return 0;
}

thread_local bool __tls_guard;

void __dyn_tls_on_demand_init() {
  if (!__tls_guard) {
    __tls_guard = true;
    run_between(__xd_a, __xd_z);
  }
}

void __dyn_tls_init(void*, DWORD reason, void*) {
  if (reason == DLL_THREAD_ATTACH) __dyn_tls_on_demand_init();
  if (reason == DLL_THREAD_DETACH) drain(at_thread_exit);
}

ULONG _tls_index;
IN_SECTION(".tls") char _tls_start = 0;
IN_SECTION(".tls$ZZZ") char _tls_end = 0;
IN_SECTION(".CRT$XLA") extern const PIMAGE_TLS_CALLBACK __xl_a[] = {nullptr};
IN_SECTION(".CRT$XLC") extern const PIMAGE_TLS_CALLBACK __xl_c = __dyn_tls_init;
IN_SECTION(".CRT$XLZ") extern const PIMAGE_TLS_CALLBACK __xl_z = nullptr;

struct TlsDirectory {
  const void *start, *end, *index, *callbacks;
  DWORD zero_fill, characteristics;
};
extern const TlsDirectory _tls_used = {&_tls_start, &_tls_end, &_tls_index, __xl_a + 1, 0, 0};

void construct_module() {
  run_between(__xc_a, __xc_z);
  __dyn_tls_on_demand_init();
}

void destroy_module() { drain(at_module_exit); }

BOOL default_dll_main(HINSTANCE, DWORD, void*) { return TRUE; }
BOOL DllMain(HINSTANCE, DWORD, void*);

BOOL _DllMainCRTStartup(HINSTANCE module, DWORD reason, void* reserved) {
  if (reason == DLL_PROCESS_ATTACH) construct_module();
  const BOOL succeeded = DllMain(module, reason, reserved);
  if (reason == DLL_PROCESS_DETACH) destroy_module();
  return succeeded;
}
}
