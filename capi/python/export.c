// The function `export`: export.h for Python.
#include "native.h"

#include <fuse-mlir/export.h>

/// The lists that the options point to.
typedef struct {
  DLTensor *weights;
  FuseExportState *states;
  const char **names;
} Lists;

static bool readNames(PyObject *names, const char **items) {
  for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++)
    if (!PyArg_Parse(PyTuple_GetItem(names, i), "z", &items[i])) return false;
  return true;
}

/// The graph's last inputs are the states and then the weights, and every input has a place among the names.
static bool fillOptions(FuseExportOptions *options, Lists *lists, PyObject *states, PyObject *weights,
                        PyObject *inputNames, PyObject *outputNames) {
  options->stateCount = (int)PyTuple_Size(states);
  options->weightCount = (int)PyTuple_Size(weights);
  options->inputNameCount = (int)PyTuple_Size(inputNames);
  options->outputNameCount = (int)PyTuple_Size(outputNames);
  options->states = lists->states = PyMem_Calloc((size_t)options->stateCount, sizeof *lists->states);
  options->weights = lists->weights = PyMem_Calloc((size_t)options->weightCount, sizeof *lists->weights);
  options->inputNames = lists->names = (const char **)PyMem_Calloc(
      (size_t)options->inputNameCount + (size_t)options->outputNameCount, sizeof *lists->names);
  if (!lists->states || !lists->weights || !lists->names) return PyErr_NoMemory();
  options->outputNames = lists->names + options->inputNameCount;
  for (int i = 0; i < options->stateCount; i++) {
    lists->states[i].input = options->inputNameCount - options->weightCount - options->stateCount + i;
    if (!viewTensor(PyTuple_GetItem(states, i), &lists->states[i].contents)) return false;
  }
  for (int i = 0; i < options->weightCount; i++)
    if (!viewTensor(PyTuple_GetItem(weights, i), &lists->weights[i])) return false;
  return readNames(inputNames, lists->names) &&
         readNames(outputNames, lists->names + options->inputNameCount);
}

PyObject *exportGraph(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *graph, *states, *weights, *inputNames, *outputNames;
  const char *cpu;
  FuseExportOptions options = {.structSize = sizeof options};
  if (!PyArg_ParseTuple(arguments, "O!yzO!O!O!O!", GraphType, &graph, &options.path, &cpu, &PyTuple_Type,
                        &states, &PyTuple_Type, &weights, &PyTuple_Type, &inputNames, &PyTuple_Type,
                        &outputNames))
    return NULL;
  FuseCompileOptions compileOptions = optionsOf(graph);
  compileOptions.cpu = cpu;
  Lists lists;
  bool isDone = fillOptions(&options, &lists, states, weights, inputNames, outputNames);
  if (isDone) {
    PyThreadState *thread = PyEval_SaveThread();
    FuseStatus *status = fuseExport(graphOf(graph), &compileOptions, &options);
    PyEval_RestoreThread(thread);
    isDone = succeeded(status);
  }
  PyMem_Free(lists.weights);
  PyMem_Free(lists.states);
  PyMem_Free((void *)lists.names);
  return isDone ? Py_NewRef(Py_None) : NULL;
}
