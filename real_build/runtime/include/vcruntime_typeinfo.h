// The layouts are those that vcruntime140.dll works on.
#pragma once
#include <vcruntime_exception.h>

extern "C" {
struct __std_type_info_data {
  const char* _Undecorated;
  const char _Decorated[1];
};
extern void* __type_info_root_node[2];
int __cdecl __std_type_info_compare(const __std_type_info_data*, const __std_type_info_data*);
size_t __cdecl __std_type_info_hash(const __std_type_info_data*);
const char* __cdecl __std_type_info_name(__std_type_info_data*, void*);
}

class type_info {
  mutable __std_type_info_data _Data;

 public:
  type_info(const type_info&) = delete;
  type_info& operator=(const type_info&) = delete;
  virtual ~type_info() noexcept;
  bool operator==(const type_info& other) const noexcept { return !__std_type_info_compare(&_Data, &other._Data); }
  bool operator!=(const type_info& other) const noexcept { return !(*this == other); }
  bool before(const type_info& other) const noexcept { return __std_type_info_compare(&_Data, &other._Data) < 0; }
  size_t hash_code() const noexcept { return __std_type_info_hash(&_Data); }
  const char* name() const noexcept { return __std_type_info_name(&_Data, __type_info_root_node); }
  const char* raw_name() const noexcept { return _Data._Decorated; }
};

namespace std {
using ::type_info;
class bad_cast : public exception {
 public:
  bad_cast() noexcept : exception("bad cast", 1) {}
};
class bad_typeid : public exception {
 public:
  bad_typeid() noexcept : exception("bad typeid", 1) {}
};
}
