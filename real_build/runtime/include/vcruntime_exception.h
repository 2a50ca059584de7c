// The layouts are those that vcruntime140.dll works on.
#pragma once
#include <eh.h>

extern "C" {
struct __std_exception_data {
  const char* _What;
  bool _DoFree;
};
void __cdecl __std_exception_copy(const __std_exception_data*, __std_exception_data*);
void __cdecl __std_exception_destroy(__std_exception_data*);
}

namespace std {
class exception {
  __std_exception_data _Data{};

 public:
  exception() noexcept {}
  explicit exception(const char* message) noexcept {
    __std_exception_data borrowed{message, true};
    __std_exception_copy(&borrowed, &_Data);
  }
  exception(const char* literal, int) noexcept { _Data._What = literal; }
  exception(const exception& other) noexcept { __std_exception_copy(&other._Data, &_Data); }
  exception& operator=(const exception& other) noexcept {
    if (this != &other) {
      __std_exception_destroy(&_Data);
      __std_exception_copy(&other._Data, &_Data);
    }
    return *this;
  }
  virtual ~exception() noexcept { __std_exception_destroy(&_Data); }
  virtual const char* what() const { return _Data._What ? _Data._What : "Unknown exception"; }
};

class bad_exception : public exception {
 public:
  bad_exception() noexcept : exception("bad exception", 1) {}
};
class bad_alloc : public exception {
 public:
  bad_alloc() noexcept : exception("bad allocation", 1) {}
};
class bad_array_new_length : public bad_alloc {};
}
