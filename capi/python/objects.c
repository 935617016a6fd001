// Small things that the stable ABI leaves to an extension.
#include "common.h"

bool importName(const char *moduleName, const char *name, PyObject **object) {
  PyObject *module = PyImport_ImportModule(moduleName);
  *object = module ? PyObject_GetAttrString(module, name) : NULL;
  Py_XDECREF(module);
  return *object != NULL;
}

bool addType(PyObject *module, PyType_Spec *spec, PyTypeObject **type) {
  *type = (PyTypeObject *)PyType_FromSpec(spec);
  return *type && PyModule_AddType(module, *type) == 0;
}

void freeObject(PyObject *object) {
  PyObject *type = (PyObject *)Py_TYPE(object);
  PyObject_Free(object);
  Py_DECREF(type);
}

void replaceReference(PyObject **place, PyObject *object) {
  PyObject *old = *place;
  *place = object;
  Py_XDECREF(old);
}

PyObject *integerTuple(const int64_t *integers, int count) {
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++) {
    PyObject *integer = PyLong_FromLongLong(integers[i]);
    if (integer) PyTuple_SetItem(tuple, i, integer);
    else Py_CLEAR(tuple);
  }
  return tuple;
}
