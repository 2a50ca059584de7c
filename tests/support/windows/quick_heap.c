/* A quick heap for small blocks. Wine 8 searches a list for each, which can take nine tenths of a large compile. */
typedef unsigned long long Size;

/* A block follows its header, and is a whole number of headers long. */
typedef struct Header {
  Size size;
  struct Header* next_free;
} Header;

enum { LARGEST_BLOCK = 16384, COMMIT_AND_RESERVE = 0x3000, READ_AND_WRITE = 4 };
#define ARENA_SIZE (4ull << 30)

__declspec(dllimport) long NtAllocateVirtualMemory(void*, char**, Size, Size*, unsigned, unsigned);
__declspec(dllimport) void RtlAcquireSRWLockExclusive(void** lock);
__declspec(dllimport) void RtlReleaseSRWLockExclusive(void** lock);
__declspec(dllimport) void* malloc(Size size);
__declspec(dllimport) void* calloc(Size count, Size size);
__declspec(dllimport) void* realloc(void* block, Size size);
__declspec(dllimport) void free(void* block);
__declspec(dllimport) Size _msize(void* block);
__declspec(dllimport) void* _aligned_malloc(Size size, Size alignment);
__declspec(dllimport) void _aligned_free(void* block);
void* memcpy(void* target, const void* source, Size size);
void* memset(void* target, int value, Size size);

static void* lock;
static char* arena;
static Size arena_used;
static Header* free_blocks[LARGEST_BLOCK / sizeof(Header) + 1];

/* The C runtime keeps the large blocks, and those that it allocates itself, as for _strdup. */
static int is_in_arena(void* block) { return arena && (Size)((char*)block - arena) < ARENA_SIZE; }

/* Returns null if the C runtime must provide the block. */
static void* allocate(Size size) {
  if (size > LARGEST_BLOCK) {
    return 0;
  }
  Size units = size ? (size + sizeof(Header) - 1) / sizeof(Header) : 1;
  Size needed = (units + 1) * sizeof(Header);
  RtlAcquireSRWLockExclusive(&lock);
  if (!arena) {
    Size arena_size = ARENA_SIZE;
    NtAllocateVirtualMemory((void*)-1, &arena, 0, &arena_size, COMMIT_AND_RESERVE, READ_AND_WRITE);
  }
  Header* header = free_blocks[units];
  if (header) {
    free_blocks[units] = header->next_free;
  } else if (arena && arena_used + needed <= ARENA_SIZE) {
    header = (Header*)(arena + arena_used);
    header->size = units * sizeof(Header);
    arena_used += needed;
  }
  RtlReleaseSRWLockExclusive(&lock);
  return header ? header + 1 : 0;
}

static void release(void* block) {
  Header* header = (Header*)block - 1;
  Size units = header->size / sizeof(Header);
  RtlAcquireSRWLockExclusive(&lock);
  header->next_free = free_blocks[units];
  free_blocks[units] = header;
  RtlReleaseSRWLockExclusive(&lock);
}

void* quick_malloc(Size size) {
  void* block = allocate(size);
  return block ? block : malloc(size);
}

void* quick_calloc(Size count, Size size) {
  void* block = count <= LARGEST_BLOCK && size <= LARGEST_BLOCK ? allocate(count * size) : 0;
  return block ? memset(block, 0, count * size) : calloc(count, size);
}

void* quick_aligned_malloc(Size size, Size alignment) {
  void* block = alignment <= sizeof(Header) ? allocate(size) : 0;
  return block ? block : _aligned_malloc(size, alignment);
}

Size quick_msize(void* block) { return is_in_arena(block) ? ((Header*)block - 1)->size : _msize(block); }

void* quick_realloc(void* block, Size size) {
  if (!is_in_arena(block)) {
    return realloc(block, size);
  }
  if (size <= quick_msize(block)) {
    return block;
  }
  void* larger = quick_malloc(size);
  if (larger) {
    memcpy(larger, block, quick_msize(block));
    release(block);
  }
  return larger;
}

void quick_free(void* block) {
  if (is_in_arena(block)) {
    release(block);
  } else {
    free(block);
  }
}

void quick_aligned_free(void* block) {
  if (is_in_arena(block)) {
    release(block);
  } else {
    _aligned_free(block);
  }
}
