/* ROCm has no tracer on Windows. PyTorch 2.6.0 calls it all the same. */
#pragma once

typedef unsigned long long roctx_range_id_t;

static inline void roctxMarkA(const char*) {}
static inline void roctxMark(const char*) {}
static inline int roctxRangePushA(const char*) { return 0; }
static inline int roctxRangePop() { return 0; }
static inline roctx_range_id_t roctxRangeStartA(const char*) { return 0; }
static inline void roctxRangeStop(roctx_range_id_t) {}
