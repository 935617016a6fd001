// What the methods of the type Graph share.
#pragma once

#include "native.h"

typedef struct {
  PyObject base;
  FuseGraph *graph;
  FuseValue *values;
  Py_ssize_t valueCount, valueCapacity;
  PyObject *temporaries; ///< Owns the arrays that the call under way hands to the C API.
  FuseCompileOptions options;
  PyObject *optionArguments; ///< Those of `set_options`, which own what the options point to.
} Graph;

/// Zeroed memory that lasts until the call ends.
void *allocate(Graph *self, Py_ssize_t count, size_t itemSize);

typedef bool (*Reader)(Graph *self, PyObject *object, void *item);

void *readList(Graph *self, PyObject *list, Reader read, size_t itemSize, int *count);
#define READ_LIST(self, object, read, list)                                                                  \
  (((list).items = readList(self, object, read, sizeof *(list).items, &(list).count)) != NULL)

bool readValue(Graph *self, PyObject *object, void *item);
bool readOrigin(Graph *self, PyObject *object, FuseOrigin *origin);

// Each ends a call to the C API, and raises what that refused.

bool finishCall(Graph *self);
PyObject *returnNone(Graph *self);
PyObject *returnValue(Graph *self, FuseValue value);
PyObject *returnValues(Graph *self, const FuseValue *values, int count);

// structure.c

PyObject *addWrite(PyObject *object, PyObject *arguments);
PyObject *addItem(PyObject *object, PyObject *arguments);
PyObject *addArith(PyObject *object, PyObject *arguments);
PyObject *addAssert(PyObject *object, PyObject *arguments);
PyObject *addConstraint(PyObject *object, PyObject *arguments);
PyObject *addMarker(PyObject *object, PyObject *arguments);
PyObject *beginStrict(PyObject *object, PyObject *arguments);
PyObject *resumeStrict(PyObject *object, PyObject *arguments);
PyObject *endStrict(PyObject *object, PyObject *arguments);
