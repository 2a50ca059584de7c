// For a throw inside a precompiled header, clang leaves the copy constructor out of the type's description.
// std::current_exception then copies the bytes, and the message is freed twice. The linker keeps a type's first
// description, so this file, which has no precompiled header, throws each such type that owns memory.
#include <c10/util/Exception.h>
#include <stdexcept>
#ifdef THP_BUILD_MAIN_LIB
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/jit/python/pybind_utils.h>
#endif
#include <torch/csrc/jit/api/object.h>
#include <torch/csrc/jit/ir/attributes.h>

template <class... Errors>
static void throw_any(const void* error, int which) {
  ((which-- ? void() : throw *static_cast<const Errors*>(error)), ...);
}

void never_called(const void* error, int which) {
  throw_any<std::length_error, std::logic_error, std::out_of_range, std::overflow_error, std::runtime_error,
            c10::Error, c10::ErrorAlwaysShowCppStacktrace, c10::IndexError, c10::NotImplementedError,
            c10::TypeError, c10::ValueError, torch::jit::IRAttributeError, torch::jit::ObjectAttributeError>(
      error, which);
#ifdef THP_BUILD_MAIN_LIB
  throw_any<python_error, torch::TypeError, torch::jit::schema_match_error, pybind11::cast_error,
            pybind11::error_already_set, pybind11::reference_cast_error, pybind11::type_error,
            pybind11::value_error>(error, which);
#endif
}
