// What the two extensions share. `_native` links the compiler, and `_runtime` runs programs without loading
// it.
//
// Unless a comment says otherwise, a function needs the GIL, and reports failure with null or false and a
// Python exception.
#pragma once

// The stable ABI of Python 3.11, so that one wheel serves every later version.
#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <fuse-mlir/export.h>

// objects.c

bool importName(const char *moduleName, const char *name, PyObject **object);
bool addType(PyObject *module, PyType_Spec *spec, PyTypeObject **type);
/// The last step of a type's `tp_dealloc`.
void freeObject(PyObject *object);
/// Takes over the reference to `object`, and drops the one that was in `place`, if any.
void replaceReference(PyObject **place, PyObject *object);
PyObject *integerTuple(const int64_t *integers, int count);

// status.c

/// Whether `status` is success. Otherwise it is destroyed, and raised as the exception that fits its code,
/// unless a callback has raised its own.
bool succeeded(FuseStatus *status);

// signals.c

/// The thread that called a run, while it has released the GIL.
typedef struct {
  PyThreadState *thread;
  PyObject *errorType, *error, *traceback; ///< What a callback or a signal's handler raised.
  int64_t lastPoll;                        ///< In milliseconds.
} Caller;

/// The `shouldCancel` of FuseRunOptions, whose `user` begins with a Caller. It takes the GIL itself.
bool isInterrupted(void *user);
/// Takes the GIL back after a run, and raises what was put aside during it.
void resumeCaller(Caller *caller);
