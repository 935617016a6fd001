// The function `export`: export.h for Python.
#include "native.h"

#include <fuse-mlir/export.h>

PyObject *exportGraph(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *graph, *weights;
  const char *cpu;
  FuseExportOptions options = {.structSize = sizeof options};
  if (!PyArg_ParseTuple(arguments, "O!yzO!", GraphType, &graph, &options.path, &cpu, &PyTuple_Type, &weights))
    return NULL;
  FuseCompileOptions compileOptions = optionsOf(graph);
  compileOptions.cpu = cpu;
  DLTensor *views = PyMem_Calloc((size_t)PyTuple_Size(weights), sizeof *views);
  if (!views) return PyErr_NoMemory();
  bool isDone = true;
  for (; isDone && options.weightCount < PyTuple_Size(weights); options.weightCount++)
    isDone = viewTensor(PyTuple_GetItem(weights, options.weightCount), &views[options.weightCount]);
  options.weights = views;
  if (isDone) {
    PyThreadState *thread = PyEval_SaveThread();
    FuseStatus *status = fuseExport(graphOf(graph), &compileOptions, &options);
    PyEval_RestoreThread(thread);
    isDone = succeeded(status);
  }
  PyMem_Free(views);
  return isDone ? Py_NewRef(Py_None) : NULL;
}
