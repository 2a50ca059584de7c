/* Without this, clang's pass for the GPU would go on to the host system's header. */
#pragma once

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t, intptr_t, intmax_t;
typedef unsigned long long uint64_t, uintptr_t, uintmax_t;

#define INT32_MAX __INT32_MAX__
#define INT64_MAX __INT64_MAX__
#define UINT32_MAX __UINT32_MAX__
#define UINT64_MAX __UINT64_MAX__
#define SIZE_MAX __SIZE_MAX__
#define UINT32_C(value) value##U
#define UINT64_C(value) value##ULL
