// In a file of its own, since libc++ defines it too.
#include <vcruntime_new.h>

const std::nothrow_t std::nothrow{};
