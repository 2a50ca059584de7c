/* Runs COMMAND with this program's arguments, less the first SKIP, and exits as it does. */
#include "command.h"

typedef unsigned short Char;

__declspec(dllimport) Char* GetCommandLineW(void);
__declspec(dllimport) Char* lstrcatW(Char* to, const Char* from);
__declspec(dllimport) void GetStartupInfoW(void* startup);
__declspec(dllimport) int CreateProcessW(
    const Char* program, Char* line, void* process_security, void* thread_security, int inherit,
    unsigned flags, void* environment, const Char* folder, void* startup, void* handles);
__declspec(dllimport) unsigned WaitForSingleObject(void* handle, unsigned milliseconds);
__declspec(dllimport) int GetExitCodeProcess(void* process, unsigned* code);
__declspec(dllimport) void ExitProcess(unsigned code);

static Char line[1 << 16];
static void* startup[13];
static void* handles[3];

static const Char* after_word(const Char* text) {
  while (*text == ' ') {
    text++;
  }
  for (int quoted = 0; *text && (quoted || *text != ' '); text++) {
    quoted ^= *text == '"';
  }
  return text;
}

void start(void) {
  const Char* arguments = GetCommandLineW();
  for (int word = 0; word <= SKIP; word++) {
    arguments = after_word(arguments);
  }
  lstrcatW(lstrcatW(line, COMMAND), arguments);
  GetStartupInfoW(startup);
  unsigned code = 127;
  if (CreateProcessW(0, line, 0, 0, 1, 0, 0, 0, startup, handles)) {
    WaitForSingleObject(handles[0], ~0u);
    GetExitCodeProcess(handles[0], &code);
  }
  ExitProcess(code);
}
