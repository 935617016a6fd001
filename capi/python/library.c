#include "library.h"

#define POINT_TO_FUNCTION(name) name,

static Library library = {LIBRARY_FUNCTIONS(POINT_TO_FUNCTION)};

bool accepted(FuseStatus *status) {
  if (fuseStatusGetCode(status) == FUSE_ERROR_ARGUMENT && !PyErr_Occurred())
    PyErr_Format(PyExc_ValueError, "%s", fuseStatusGetMessage(status));
  return succeeded(status);
}

static void destroyWrapped(PyObject *capsule) {
  fuseExecutableDestroy(PyCapsule_GetPointer(capsule, EXECUTABLE_CAPSULE));
}

PyObject *wrapExecutable(FuseExecutable *executable) {
  PyObject *capsule = PyCapsule_New(executable, EXECUTABLE_CAPSULE, destroyWrapped);
  if (capsule) PyCapsule_SetContext(capsule, &library);
  else fuseExecutableDestroy(executable);
  return capsule;
}
