// The module object, its exceptions, and what it looks up in PyTorch.
#include "native.h"

#include <string.h>

Torch torch;

static PyObject *graphError, *outOfRangeError, *divisionError, *checkError;

static PyObject *exceptionFor(FuseStatusCode code) {
  if (code == FUSE_ERROR_GRAPH) return graphError;
  if (code == FUSE_ERROR_ZERO_DIVISION) return divisionError;
  if (code == FUSE_ERROR_ASSERTION) return checkError;
  if (code == FUSE_ERROR_OVERFLOW) return PyExc_OverflowError;
  if (code == FUSE_ERROR_FILE) return PyExc_OSError;
  return code == FUSE_ERROR_INDEX ? outOfRangeError : PyExc_RuntimeError;
}

bool succeeded(FuseStatus *status) {
  if (!status) return true;
  if (!PyErr_Occurred())
    PyErr_Format(exceptionFor(fuseStatusGetCode(status)), "%s", fuseStatusGetMessage(status));
  fuseStatusDestroy(status);
  return false;
}

static bool importName(const char *moduleName, const char *name, PyObject **object) {
  PyObject *module = PyImport_ImportModule(moduleName);
  *object = module ? PyObject_GetAttrString(module, name) : NULL;
  Py_XDECREF(module);
  return *object != NULL;
}

static bool loadTorch(void) {
  return importName("torch", "Tensor", &torch.tensorType) &&
         importName("torch", "get_num_threads", &torch.threadCount) &&
         importName("torch.autograd", "_profiler_enabled", &torch.isProfiling) &&
         importName("torch._C._profiler", "_RecordFunctionFast", &torch.profilerEvent) &&
         importName("torch._C._dynamo.guards", "_empty_strided_cpu", &torch.emptyStrided) && loadExchange();
}

/// Takes over the reference to `bases`, which may be null after a failure.
static bool addException(PyObject *module, const char *name, const char *summary, PyObject *bases,
                         PyObject **exception) {
  *exception = bases ? PyErr_NewExceptionWithDoc(name, summary, bases, NULL) : NULL;
  Py_XDECREF(bases);
  return PyModule_AddObjectRef(module, strchr(name, '.') + 1, *exception) == 0;
}

static bool addExceptions(PyObject *module) {
  return addException(module, "fuse_mlir.GraphError", "The compiler refused a graph.",
                      PyTuple_Pack(1, PyExc_RuntimeError), &graphError) &&
         addException(module, "fuse_mlir.OutOfRangeError",
                      "An index was out of range. Eager PyTorch raises either base, depending on the op.",
                      PyTuple_Pack(2, PyExc_IndexError, PyExc_RuntimeError), &outOfRangeError) &&
         addException(module, "fuse_mlir.DivisionError",
                      "An integer was divided by zero. Eager raises one base for a number, and the other for "
                      "a tensor.",
                      PyTuple_Pack(2, PyExc_ZeroDivisionError, PyExc_RuntimeError), &divisionError) &&
         addException(module, "fuse_mlir.CheckError",
                      "A check failed. Eager raises one base for `assert`, and the other for `torch._check`.",
                      PyTuple_Pack(2, PyExc_AssertionError, PyExc_RuntimeError), &checkError);
}

static bool addDTypes(PyObject *module) {
  for (FuseDType dtype = FUSE_BOOL; dtype <= FUSE_HANDLE; dtype++)
    if (PyModule_AddIntConstant(module, fuseDTypeGetName(dtype), dtype) < 0) return false;
  return true;
}

static PyMethodDef functions[] = {{"export", exportGraph, METH_VARARGS, NULL}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_methods = functions, .m_name = "fuse_mlir._native",
                                 .m_doc = "The C API of fuse-mlir, on PyTorch's tensors.", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) { // NOLINT(readability-identifier-naming): Python chooses the name.
  PyObject *module = PyModule_Create(&definition);
  if (module && loadTorch() && addExceptions(module) && addDTypes(module) &&
      PyModule_AddIntConstant(module, "MAX_RANK", FUSE_MAX_RANK) == 0 &&
      PyModule_AddType(module, &GraphType) == 0 && PyModule_AddType(module, &ExecutableType) == 0 &&
      PyModule_AddType(module, &ExplanationType) == 0)
    return module;
  Py_XDECREF(module);
  return NULL;
}
