// The module object, and the function `open`.
#include "runtime.h"

PyTypeObject *ArrayType;

static PyObject *openExport(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path;
  if (!PyArg_ParseTuple(arguments, "y", &path)) return NULL;
  FuseExecutable *executable;
  PyThreadState *thread = PyEval_SaveThread();
  FuseStatus *status = fuseExecutableOpen(path, &executable);
  PyEval_RestoreThread(thread);
  return accepted(status) ? wrapExecutable(executable) : NULL;
}

static PyMethodDef functions[] = {{"open", openExport, METH_VARARGS, NULL}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_methods = functions,
                                 .m_name = "fuse_mlir._runtime",
                                 .m_doc = "Runs executables on any library's arrays.", .m_size = -1};

PyMODINIT_FUNC PyInit__runtime(void) { // NOLINT(readability-identifier-naming): Python chooses the name.
  PyObject *module = PyModule_Create(&definition);
  PyTypeObject *runnerType;
  if (module && addType(module, &arraySpec, &ArrayType) && addType(module, &runnerSpec, &runnerType))
    return module;
  Py_XDECREF(module);
  return NULL;
}
