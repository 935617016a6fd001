// Brings a call-out from native code into Python, and its results or its exception back.
#include "native.h"

static PyObject *borrowOperands(const Host *host, int64_t id, const DLTensor *inputs, int inputCount) {
  PyObject *borrowedCount = PyTuple_GetItem(host->borrowedCounts, id);
  Py_ssize_t count = borrowedCount ? PyLong_AsSsize_t(borrowedCount) : -1;
  if (count < 0 || count > inputCount)
    return PyErr_Format(PyExc_ValueError, "call-out %lld cannot lend its operands", (long long)id);
  PyObject *operands = PyList_New(count);
  for (Py_ssize_t i = 0; operands && i < count; i++) {
    PyObject *tensor = borrowTensor(&inputs[i]);
    if (tensor) PyList_SetItem(operands, i, tensor);
    else Py_CLEAR(operands);
  }
  return operands;
}

static bool retainResults(PyObject *results, DLManagedTensor **outputs, int outputCount) {
  if (!PyList_Check(results) || PyList_Size(results) != outputCount) {
    PyErr_Format(PyExc_TypeError, "a call-out must return a list of %d results", outputCount);
    return false;
  }
  for (int i = 0; i < outputCount; i++) {
    PyObject *result = PyList_GetItem(results, i);
    outputs[i] = result == Py_None ? handleToken() : retainTensor(result);
    if (!outputs[i]) return false;
  }
  return true;
}

FuseStatus *callOut(void *user, const char *Py_UNUSED(target), int64_t id, const DLTensor *inputs,
                    int inputCount, DLManagedTensor **outputs, int outputCount) {
  Host *host = user;
  PyEval_RestoreThread(host->caller.thread);
  PyObject *operands = borrowOperands(host, id, inputs, inputCount);
  PyObject *results = operands ? PyObject_CallFunction(host->callback, "LO", (long long)id, operands) : NULL;
  bool done = results && retainResults(results, outputs, outputCount);
  // The exception is put aside because deleters, which may run Python, are called before fuseRun returns.
  if (!done) PyErr_Fetch(&host->caller.errorType, &host->caller.error, &host->caller.traceback);
  Py_XDECREF(results);
  Py_XDECREF(operands);
  host->caller.thread = PyEval_SaveThread();
  return done ? NULL : fuseStatusCreate(FUSE_ERROR_CALL_OUT, "Python raised an exception");
}
