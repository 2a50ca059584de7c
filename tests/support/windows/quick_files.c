/* Quick versions of two functions that clang calls for every header. Wine's make dozens of calls to its server. */
typedef unsigned short Char;
typedef struct {
  unsigned short length, capacity; /* Both count bytes. */
  Char* text;
  Char storage[1024];
} ObjectName;

enum { OBJECT_NAME_INFORMATION = 1, VOLUME_NAME_NT = 2, ERROR_NOT_SUPPORTED = 50 };

__declspec(dllimport) long NtQueryObject(void* handle, int kind, void* result, unsigned size, unsigned* needed);
__declspec(dllimport) void RtlSetLastWin32Error(unsigned code);

/* A caller takes the error code 0 for a success. */
static unsigned fail(void) {
  RtlSetLastWin32Error(ERROR_NOT_SUPPORTED);
  return 0;
}

/* clang asks for the NT name only to tell files apart. Without it, it takes their numbers, which cost less. */
unsigned final_path(void* handle, Char* path, unsigned capacity, unsigned flags) {
  ObjectName name;
  if (flags & VOLUME_NAME_NT || NtQueryObject(handle, OBJECT_NAME_INFORMATION, &name, sizeof name, 0) != 0) {
    return fail();
  }
  /* The name of a file starts with \??\, where the result has \\?\. */
  unsigned length = name.length / sizeof(Char);
  if (length < 4 || name.text[1] != '?') {
    return fail();
  }
  if (length >= capacity) {
    return length + 1;
  }
  name.text[1] = '\\';
  for (unsigned index = 0; index < length; index++) {
    path[index] = name.text[index];
  }
  path[length] = 0;
  return length;
}

typedef struct {
  long long created, accessed, written, changed;
  unsigned attributes;
} FileBasics;

typedef struct {
  long long allocated, size;
  unsigned links, flags;
} FileSizes;

#pragma pack(4)
typedef struct {
  unsigned attributes;
  long long created, accessed, written;
  unsigned volume, size_high, size_low, links, number_high, number_low;
} FileInformation;

enum { FILE_BASIC_INFORMATION = 4, FILE_STANDARD_INFORMATION = 5, FILE_INTERNAL_INFORMATION = 6 };

__declspec(dllimport) long NtQueryInformationFile(void* handle, void* status, void* result, unsigned size, int kind);

/* The volume's serial number is left at 0, since asking for it is the slow part. */
int file_information(void* handle, FileInformation* result) {
  FileBasics basics;
  FileSizes sizes;
  long long number;
  void* status[2];
  if (NtQueryInformationFile(handle, status, &basics, sizeof basics, FILE_BASIC_INFORMATION) != 0 ||
      NtQueryInformationFile(handle, status, &sizes, sizeof sizes, FILE_STANDARD_INFORMATION) != 0 ||
      NtQueryInformationFile(handle, status, &number, sizeof number, FILE_INTERNAL_INFORMATION) != 0) {
    return fail();
  }
  result->attributes = basics.attributes;
  result->created = basics.created;
  result->accessed = basics.accessed;
  result->written = basics.written;
  result->volume = 0;
  result->size_high = sizes.size >> 32;
  result->size_low = sizes.size;
  result->links = sizes.links;
  result->number_high = number >> 32;
  result->number_low = number;
  return 1;
}
