// What the files of the extension `fuse_mlir._runtime` share. `fuse_mlir/_runtime.pyi` describes it to
// Python.
#pragma once

#include "capi/python/library.h"

// module.c

extern PyTypeObject *ArrayType;

// elements.c

/// A type of elements as Python's libraries know it. A FuseDType stands for several of them.
typedef struct {
  const char *name; ///< NumPy's.
  const char *mlirName;
  DLDataType type;
  const char *format; ///< For the buffer protocol; null if that has none.
} Element;

// Each is null if there is no such element, and raises nothing.

const Element *elementOfType(DLDataType type);
/// Takes either name.
const Element *elementNamed(const char *name);
const Element *elementOfFormat(const char *format, Py_ssize_t bytes, bool *isSwapped);

static inline bool isComplex(const Element *element) { return element->type.code == kDLComplex; }

// strided.c

/// Elements in memory, as a run sees them: a complex number is a last dimension of 2. No function of this
/// file needs the GIL.
typedef struct {
  char *data;
  int rank;
  int64_t width; ///< Of an element, in bytes.
  int64_t sizes[FUSE_MAX_RANK], byteStrides[FUSE_MAX_RANK];
  bool isSwapped; ///< In the other byte order.
} Strided;

Strided stridedOf(const DLTensor *tensor);
/// Whether a run could read `tensor`, which has the same sizes, in the memory of `strided`.
bool liesAs(const Strided *strided, const DLTensor *tensor);
void copyStrided(const Strided *to, const Strided *from);
/// Memory for `free`, or null if that has run out. `*first` gets the address of the first element, which has
/// others before it if a stride is negative.
void *allocateLayout(const FuseLayout *layout, int64_t width, void **first);

// array.c

extern PyType_Spec arraySpec;

/// A new Array whose contents are not set. `view` gets its memory, and points into `layout` for the rest.
PyObject *createArray(const Element *element, FuseLayout *layout, DLTensor *view);
PyObject *copyToArray(const DLTensor *tensor);

// argument.c

/// An input or an output.
typedef struct {
  const char *name;
  const FuseType *type;
  const Element *element;
  bool isSignless, isWritten;
} Port;

/// What a call holds of one of its arguments. It starts as zeros.
typedef struct {
  Strided given;
  Py_buffer buffer;
  PyObject *capsule;
  int64_t number; ///< The bits of a Python number.
  void *copy;     ///< In the layout that the program needs, if that is another.
} Argument;

/// Checks all but the sizes.
bool readArgument(const Port *port, PyObject *object, Argument *argument);
void releaseArgument(Argument *argument);

// runner.c

typedef struct {
  PyObject base;
  PyObject *capsule;
  const Library *library;
  FuseExecutable *executable;
  int inputCount, outputCount;
  Port *ports; ///< The inputs and then the outputs.
} Runner;

extern PyType_Spec runnerSpec;

// call.c

PyObject *runRunner(PyObject *object, PyObject *arguments);
