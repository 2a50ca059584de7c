// Thread-safe initialisation of function-local statics. A guard is 0 before it, and -1 during it.
#include <limits.h>
#include <windows.h>

static SRWLOCK lock;
static CONDITION_VARIABLE settled;
static int epoch = INT_MIN;

extern "C" {
thread_local int _Init_thread_epoch = INT_MIN;

void _Init_thread_header(int* guard) {
  AcquireSRWLockExclusive(&lock);
  while (*guard == -1) SleepConditionVariableSRW(&settled, &lock, INFINITE, 0);
  if (*guard == 0) {
    *guard = -1;
  } else {
    _Init_thread_epoch = epoch;
  }
  ReleaseSRWLockExclusive(&lock);
}

void _Init_thread_footer(int* guard) {
  AcquireSRWLockExclusive(&lock);
  _Init_thread_epoch = *guard = ++epoch;
  ReleaseSRWLockExclusive(&lock);
  WakeAllConditionVariable(&settled);
}

void _Init_thread_abort(int* guard) {
  AcquireSRWLockExclusive(&lock);
  *guard = 0;
  ReleaseSRWLockExclusive(&lock);
  WakeAllConditionVariable(&settled);
}
}
