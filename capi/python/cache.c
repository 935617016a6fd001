// cache.h for Python.
#include "native.h"

#include <fuse-mlir/cache.h>

PyObject *hasCache(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  bool isOn;
  return succeeded(fuseCacheIsOn(&isOn)) ? PyBool_FromLong(isOn) : NULL;
}

static void keepBytes(void *place, const char *contents, size_t length) {
  replaceReference(place, PyBytes_FromStringAndSize(contents, (Py_ssize_t)length));
}

PyObject *readCache(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *key;
  if (!PyArg_ParseTuple(arguments, "s", &key)) return NULL;
  PyObject *contents = Py_NewRef(Py_None);
  if (!succeeded(fuseCacheRead(key, keepBytes, (void *)&contents))) Py_CLEAR(contents);
  return contents;
}

PyObject *writeCache(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *key, *contents;
  Py_ssize_t length;
  if (!PyArg_ParseTuple(arguments, "sy#", &key, &contents, &length)) return NULL;
  return succeeded(fuseCacheWrite(key, contents, (size_t)length)) ? Py_NewRef(Py_None) : NULL;
}
