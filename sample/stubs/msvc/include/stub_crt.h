/* As much of the C library as the sample, Python.h and lzma.h need. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define assert(condition) ((void)0)
#define HUGE_VAL __builtin_huge_val()

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _iobuf FILE;
typedef long long time_t;
typedef long off_t;
typedef unsigned short wint_t;
struct stat;

void* calloc(size_t count, size_t size);
void* malloc(size_t size);
void free(void* memory);
int memcmp(const void* left, const void* right, size_t size);
void* memcpy(void* to, const void* from, size_t size);
void* memmove(void* to, const void* from, size_t size);
void* memset(void* to, int byte, size_t size);
int strcmp(const char* left, const char* right);
size_t strlen(const char* text);
double exp(double x);
double log(double x);
double sqrt(double x);

#ifdef __cplusplus
}
#endif
