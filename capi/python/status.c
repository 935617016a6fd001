// Raises a status as an exception.
#include "common.h"

static PyObject *exceptionFor(FuseStatusCode code) {
  const char *own = code == FUSE_ERROR_GRAPH           ? "GraphError"
                    : code == FUSE_ERROR_INDEX         ? "OutOfRangeError"
                    : code == FUSE_ERROR_ZERO_DIVISION ? "DivisionError"
                    : code == FUSE_ERROR_ASSERTION     ? "CheckError"
                                                       : NULL;
  PyObject *exception;
  if (own) return importName("fuse_mlir.errors", own, &exception) ? exception : NULL;
  return Py_NewRef(code == FUSE_ERROR_OVERFLOW ? PyExc_OverflowError
                   : code == FUSE_ERROR_FILE   ? PyExc_OSError
                                               : PyExc_RuntimeError);
}

bool succeeded(FuseStatus *status) {
  if (!status) return true;
  PyObject *exception = PyErr_Occurred() ? NULL : exceptionFor(fuseStatusGetCode(status));
  if (exception) PyErr_Format(exception, "%s", fuseStatusGetMessage(status));
  Py_XDECREF(exception);
  fuseStatusDestroy(status);
  return false;
}
