// The module object, and what it looks up in PyTorch.
#include "native.h"

Torch torch;
PyTypeObject *GraphType, *ExecutableType, *ExplanationType;

bool loadTorch(void) {
  static bool isLoaded;
  if (!isLoaded)
    isLoaded = importName("torch", "Tensor", &torch.tensorType) &&
               importName("torch", "get_num_threads", &torch.threadCount) &&
               importName("torch.autograd", "_profiler_enabled", &torch.isProfiling) &&
               importName("torch._C._profiler", "_RecordFunctionFast", &torch.profilerEvent) &&
               importName("torch._C._dynamo.guards", "_empty_strided_cpu", &torch.emptyStrided) &&
               loadExchange();
  return isLoaded;
}

static bool addGraphError(PyObject *module) {
  PyObject *error;
  bool isAdded = importName("fuse_mlir.errors", "GraphError", &error) &&
                 PyModule_AddObjectRef(module, "GraphError", error) == 0;
  Py_XDECREF(error);
  return isAdded;
}

static bool addDTypes(PyObject *module) {
  for (FuseDType dtype = FUSE_BOOL; dtype <= FUSE_HANDLE; dtype++)
    if (PyModule_AddIntConstant(module, fuseDTypeGetName(dtype), dtype) < 0) return false;
  return true;
}

static PyMethodDef functions[] = {{"export", exportGraph, METH_VARARGS, NULL},
                                  {"parse", parseGraph, METH_VARARGS, NULL},
                                  {"compile", compileGraph, METH_VARARGS, NULL},
                                  {"has_cache", hasCache, METH_NOARGS, NULL},
                                  {"read_cache", readCache, METH_VARARGS, NULL},
                                  {"write_cache", writeCache, METH_VARARGS, NULL},
                                  {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_methods = functions, .m_name = "fuse_mlir._native",
                                 .m_doc = "The compiler's C API, and calls on PyTorch's tensors.",
                                 .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) { // NOLINT(readability-identifier-naming): Python chooses the name.
  PyObject *module = PyModule_Create(&definition);
  if (module && addGraphError(module) && addDTypes(module) &&
      PyModule_AddIntConstant(module, "MAX_RANK", FUSE_MAX_RANK) == 0 &&
      addType(module, &graphSpec, &GraphType) && addType(module, &executableSpec, &ExecutableType) &&
      addType(module, &explanationSpec, &ExplanationType))
    return module;
  Py_XDECREF(module);
  return NULL;
}
