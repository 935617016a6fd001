// The type Array: a result, which lends its memory through DLPack and the buffer protocol.
#include "capi/python/versioned.h"
#include "runtime.h"

#include <stdatomic.h>
#include <stdlib.h>

/// Shared with DLPack's consumers, which may release it on any thread, and after Python has ended.
typedef struct {
  atomic_long users;
  const Element *element;
  void *memory;
  DLTensor tensor; ///< Of whole complex numbers.
  int64_t sizes[FUSE_MAX_RANK], strides[FUSE_MAX_RANK];
  Py_ssize_t byteStrides[FUSE_MAX_RANK];
} Storage;

typedef struct {
  PyObject base;
  Storage *storage;
} Array;

static Storage *storageOf(PyObject *array) { return ((Array *)array)->storage; }

static void releaseStorage(Storage *storage) {
  if (!storage || atomic_fetch_sub(&storage->users, 1) > 1) return;
  free(storage->memory);
  free(storage);
}

/// The layout is of whole complex numbers, and its dtype is not used.
static PyObject *newArray(const Element *element, const FuseLayout *layout) {
  Array *self = (Array *)PyType_GenericAlloc(ArrayType, 0);
  if (!self) return NULL;
  Storage *storage = self->storage = malloc(sizeof *storage);
  if (storage) {
    int64_t width = element->type.bits / 8;
    *storage = (Storage){
        1, element,
        .tensor = {NULL, {kDLCPU, 0}, layout->rank, element->type, storage->sizes, storage->strides, 0}};
    for (int dim = 0; dim < layout->rank; dim++) {
      storage->sizes[dim] = layout->sizes[dim];
      storage->strides[dim] = layout->strides[dim];
      storage->byteStrides[dim] = layout->strides[dim] * width;
    }
    if ((storage->memory = allocateLayout(layout, width, &storage->tensor.data))) return (PyObject *)self;
  }
  Py_DECREF(self);
  return PyErr_Format(PyExc_MemoryError, "cannot allocate %lld bytes for a result", (long long)layout->bytes);
}

PyObject *createArray(const Element *element, FuseLayout *layout, DLTensor *view) {
  FuseLayout whole = *layout;
  whole.rank -= isComplex(element);
  for (int dim = 0; isComplex(element) && dim < whole.rank; dim++) whole.strides[dim] /= 2;
  PyObject *array = newArray(element, &whole);
  if (array)
    *view = (DLTensor){storageOf(array)->tensor.data,
                       {kDLCPU, 0},
                       layout->rank,
                       fuseDTypeToDLPack(layout->dtype),
                       layout->sizes,
                       layout->strides,
                       0};
  return array;
}

PyObject *copyToArray(const DLTensor *tensor) {
  Strided from = stridedOf(tensor);
  FuseLayout dense = {.rank = from.rank, .bytes = from.width};
  for (int dim = from.rank - 1; dim >= 0; dim--) {
    dense.sizes[dim] = from.sizes[dim];
    dense.strides[dim] = dense.bytes / from.width;
    dense.bytes *= from.sizes[dim];
  }
  PyObject *array = newArray(elementOfType(tensor->dtype), &dense);
  if (!array) return NULL;
  Strided to = stridedOf(&storageOf(array)->tensor);
  copyStrided(&to, &from);
  return array;
}

// DLPack.

static void releaseVersioned(VersionedTensor *self) {
  releaseStorage(self->context);
  free(self);
}

static void releaseUnversioned(DLManagedTensor *self) {
  releaseStorage(self->manager_ctx);
  free(self);
}

/// A consumer renames the capsule, and calls the deleter itself.
static void releaseUnused(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
    releaseVersioned(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
  else if (PyCapsule_IsValid(capsule, "dltensor"))
    releaseUnversioned(PyCapsule_GetPointer(capsule, "dltensor"));
}

static PyObject *lend(Storage *storage, bool isVersioned, uint64_t flags) {
  union {
    VersionedTensor versioned;
    DLManagedTensor unversioned;
  } *loan = malloc(sizeof *loan);
  if (!loan) return PyErr_NoMemory();
  if (isVersioned)
    loan->versioned = (VersionedTensor){{DLPACK_MAJOR, 0}, storage, releaseVersioned, flags, storage->tensor};
  else loan->unversioned = (DLManagedTensor){storage->tensor, storage, releaseUnversioned};
  PyObject *capsule = PyCapsule_New(loan, isVersioned ? "dltensor_versioned" : "dltensor", releaseUnused);
  if (capsule) atomic_fetch_add(&storage->users, 1);
  else free(loan);
  return capsule;
}

static bool readPair(PyObject *pair, int *first, int *second) {
  return pair == Py_None || PyArg_Parse(pair, "(ii)", first, second);
}

static PyObject *toDLPack(PyObject *self, PyObject *arguments, PyObject *keywords) {
  static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
  PyObject *stream = Py_None, *version = Py_None, *device = Py_None;
  int copies = false, major = 0, minor, kind = kDLCPU, number = 0;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOp", names, &stream, &version, &device,
                                   &copies) ||
      !readPair(version, &major, &minor) || !readPair(device, &kind, &number))
    return NULL;
  if (stream != Py_None || kind != kDLCPU || number)
    return PyErr_Format(PyExc_BufferError, "the array is on the CPU, which has no streams");
  PyObject *lender = copies ? copyToArray(&storageOf(self)->tensor) : Py_NewRef(self);
  PyObject *capsule =
      lender ? lend(storageOf(lender), major >= DLPACK_MAJOR, copies ? DLPACK_IS_COPIED : 0) : NULL;
  Py_XDECREF(lender);
  return capsule;
}

static PyObject *deviceOf(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
  return Py_BuildValue("ii", kDLCPU, 0);
}

// NumPy and the buffer protocol.

static bool hasFlags(int flags, int wanted) { return (flags & wanted) == wanted; }

static int getBuffer(PyObject *self, Py_buffer *view, int flags) {
  Storage *storage = storageOf(self);
  *view = (Py_buffer){.buf = storage->tensor.data,
                      .len = storage->tensor.dtype.bits / 8,
                      .itemsize = storage->tensor.dtype.bits / 8,
                      .ndim = storage->tensor.ndim,
                      .shape = storage->sizes,
                      .strides = storage->byteStrides};
  for (int dim = 0; dim < view->ndim; dim++) view->len *= view->shape[dim];
  int order = !hasFlags(flags, PyBUF_STRIDES) || hasFlags(flags, PyBUF_C_CONTIGUOUS) ? 'C'
              : hasFlags(flags, PyBUF_F_CONTIGUOUS)                                  ? 'F'
              : hasFlags(flags, PyBUF_ANY_CONTIGUOUS)                                ? 'A'
                                                                                     : 0;
  if (order && !PyBuffer_IsContiguous(view, (char)order)) {
    PyErr_SetString(PyExc_BufferError, "the array is not contiguous in the order that was asked for");
    return -1;
  }
  if (hasFlags(flags, PyBUF_FORMAT) && !(view->format = (char *)storage->element->format)) {
    PyErr_Format(PyExc_BufferError, "the buffer protocol has no %s", storage->element->name);
    return -1;
  }
  if (!hasFlags(flags, PyBUF_STRIDES)) view->strides = NULL;
  if (!hasFlags(flags, PyBUF_ND)) {
    view->shape = NULL;
    view->ndim = 1;
  }
  view->obj = Py_NewRef(self);
  return 0;
}

/// NumPy asks for this where the buffer protocol has no format. It knows those dtypes once `ml_dtypes` is
/// imported.
static PyObject *toNumPy(PyObject *self, PyObject *arguments, PyObject *keywords) {
  DLTensor bits = storageOf(self)->tensor;
  if (!storageOf(self)->element->format) bits.dtype.code = kDLUInt;
  PyObject *convert, *copy = importName("numpy", "asarray", &convert) ? copyToArray(&bits) : NULL;
  PyObject *plain = copy ? PyObject_CallFunctionObjArgs(convert, copy, NULL) : NULL;
  PyObject *typed = plain ? PyObject_CallMethod(plain, "view", "s", storageOf(self)->element->name) : NULL;
  PyObject *method = typed ? PyObject_GetAttrString(typed, "__array__") : NULL;
  PyObject *result = method ? PyObject_Call(method, arguments, keywords) : NULL;
  Py_XDECREF(method);
  Py_XDECREF(typed);
  Py_XDECREF(plain);
  Py_XDECREF(copy);
  Py_XDECREF(convert);
  return result;
}

// The type.

static PyObject *getShape(PyObject *self, void *Py_UNUSED(closure)) {
  return integerTuple(storageOf(self)->sizes, storageOf(self)->tensor.ndim);
}

static PyObject *getDType(PyObject *self, void *Py_UNUSED(closure)) {
  return PyUnicode_FromString(storageOf(self)->element->name);
}

static PyObject *printArray(PyObject *self) {
  PyObject *shape = getShape(self, NULL);
  PyObject *text =
      shape ? PyUnicode_FromFormat("<fuse_mlir.Array %s %R>", storageOf(self)->element->name, shape) : NULL;
  Py_XDECREF(shape);
  return text;
}

static void destroyArray(PyObject *self) {
  releaseStorage(storageOf(self));
  freeObject(self);
}

static PyMethodDef methods[] = {
    {"__dlpack__", (PyCFunction)(void (*)(void))toDLPack, METH_VARARGS | METH_KEYWORDS, NULL},
    {"__dlpack_device__", deviceOf, METH_NOARGS, NULL},
    {"__array__", (PyCFunction)(void (*)(void))toNumPy, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {.name = "shape", .get = getShape}, {.name = "dtype", .get = getDType}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A result. Any library's `from_dlpack` takes it without a copy."},
    {Py_tp_dealloc, destroyArray},
    {Py_tp_repr, printArray},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {Py_bf_getbuffer, getBuffer},
    {0},
};

PyType_Spec arraySpec = {"fuse_mlir.Array", sizeof(Array), 0,
                         Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
