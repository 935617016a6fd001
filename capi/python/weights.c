// Tells apart the modules that share a graph, and notices when their frozen weights change.
#include "native.h"

/// The tensors' version counters only rise, so their sum changes whenever one does. Null after an error.
static PyObject *sumOfVersions(PyObject *inputs, PyObject *positions) {
  static PyObject *name;
  if (!name && !(name = PyUnicode_InternFromString("_version"))) return NULL;
  long long sum = 0;
  for (Py_ssize_t i = 0; i < PyTuple_Size(positions); i++) {
    PyObject *tensor = PyList_GetItem(inputs, PyLong_AsSsize_t(PyTuple_GetItem(positions, i)));
    PyObject *version = tensor ? PyObject_GetAttr(tensor, name) : NULL;
    if (!version) return NULL;
    sum += PyLong_AsLongLong(version);
    Py_DECREF(version);
  }
  return PyLong_FromLongLong(sum);
}

bool nameWeights(PyObject *watcher, const FuseExecutable *executable, PyObject *positions, PyObject *inputs,
                 uint64_t *name) {
  *name = 0;
  for (Py_ssize_t i = 0; i < PyTuple_Size(positions); i++) {
    PyObject *tensor = PyList_GetItem(inputs, PyLong_AsSsize_t(PyTuple_GetItem(positions, i)));
    if (!tensor) return false;
    *name = (*name ^ *name >> 32 ^ (uintptr_t)tensor) * UINT64_C(0x9E3779B97F4A7C15);
  }
  PyObject *record = PyObject_CallFunction(watcher, "KO", (unsigned long long)*name, inputs), *versioned,
           *last;
  bool isRead = record && PyList_Check(record) && (versioned = PyList_GetItem(record, 0)) &&
                PyTuple_Check(versioned) && (last = PyList_GetItem(record, 1));
  PyObject *versions = isRead ? sumOfVersions(inputs, versioned) : NULL;
  if (versions && PyObject_RichCompareBool(versions, last, Py_NE)) fuseExecutableDropPacked(executable, name);
  bool named = versions && PyList_SetItem(record, 1, versions) == 0;
  Py_XDECREF(record);
  return named;
}
