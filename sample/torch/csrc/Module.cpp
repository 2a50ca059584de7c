#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <ATen/core/Dispatcher.h>
#include <c10/cuda/CUDAFunctions.h>
#include <torch/headeronly/Backend.h>

namespace c10d {
TORCH_API unsigned libuv_version();
}

constexpr int kMaxArity = 4;

// A tensor crosses into Python and back as (rows, columns, the bytes of its doubles).
static bool unpack(PyObject* argument, at::Tensor& tensor) {
  long long rows, columns;
  const char* bytes;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(argument, "LLy#", &rows, &columns, &bytes, &size)) {
    return false;
  }
  if (size != rows * columns * 8) {
    PyErr_SetString(PyExc_ValueError, "the data does not fit the shape");
    return false;
  }
  tensor = at::zeros(rows, columns);
  memcpy(tensor.data, bytes, size);
  return true;
}

static PyObject* call(PyObject*, PyObject* arguments) {
  const char* name;
  PyObject* tensors;
  if (!PyArg_ParseTuple(arguments, "sO!", &name, &PyList_Type, &tensors)) {
    return nullptr;
  }
  const at::Operator* op = at::Operator::find(name);
  if (!op || op->arity > kMaxArity || op->arity != PyList_Size(tensors)) {
    return PyErr_Format(PyExc_NotImplementedError, "no operator %s takes these arguments", name);
  }
  at::release_tensors();
  at::Tensor stack[kMaxArity];
  for (int i = 0; i < op->arity; ++i) {
    if (!unpack(PyList_GetItem(tensors, i), stack[i])) {
      return nullptr;
    }
  }
  const at::Tensor result = op->kernel(stack);
  return Py_BuildValue("LLy#", result.rows, result.columns, result.data, result.numel() * 8);
}

static PyObject* device_count(PyObject*, PyObject*) {
#ifdef USE_CUDA
  return PyLong_FromLong(c10::cuda::device_count());
#else
  return PyLong_FromLong(0);
#endif
}

static PyMethodDef methods[] = {
    {"call", call, METH_VARARGS, "Run an operator on a list of tensors."},
    {"device_count", device_count, METH_NOARGS, "The number of GPUs, from " TORCH_DEVICE_COUNTER "."},
    {},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "torch._C", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__C() {
  PyObject* module = PyModule_Create(&definition);
  if (module) {
    PyModule_AddIntConstant(module, "has_lapack", AT_BUILD_WITH_LAPACK());
#ifdef USE_DISTRIBUTED
    PyModule_AddIntConstant(module, "libuv_version", c10d::libuv_version());
#endif
#ifdef USE_GLOO
    PyModule_AddIntConstant(module, "has_gloo", 1);
#endif
#ifdef USE_OPENMP
    PyModule_AddIntConstant(module, "has_openmp", 1);
#endif
  }
  return module;
}
