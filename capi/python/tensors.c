// Tensors cross between PyTorch and the C API through DLPack's exchange functions, without copies.
#include "native.h"
#include "versioned.h"

#include <stdlib.h>

typedef struct Exchange {
  Version version;
  const struct Exchange *older;
  void (*allocate)(void);
  int (*retain)(void *object, VersionedTensor **tensor);
  int (*toObject)(VersionedTensor *tensor, void **object);
  int (*view)(void *object, DLTensor *tensor);
} Exchange;

static const Exchange *exchange;

bool loadExchange(void) {
  PyObject *capsule = PyObject_GetAttrString(torch.tensorType, "__dlpack_c_exchange_api__");
  exchange = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
  Py_XDECREF(capsule);
  while (exchange && exchange->version.major != DLPACK_MAJOR) exchange = exchange->older;
  if (exchange && exchange->view) return true;
  exchange = NULL;
  PyErr_SetString(PyExc_ImportError, "fuse-mlir needs PyTorch 2.16 or later, with its DLPack exchange API");
  return false;
}

static bool requireTensor(PyObject *object) {
  if (!exchange && !loadTorch()) return false;
  if (PyObject_TypeCheck(object, (PyTypeObject *)torch.tensorType)) return true;
  PyErr_Format(PyExc_TypeError, "expected a tensor, not %R", Py_TYPE(object));
  return false;
}

bool viewTensor(PyObject *tensor, DLTensor *view) {
  return requireTensor(tensor) && exchange->view(tensor, view) == 0;
}

static void releaseRetained(DLManagedTensor *self) {
  VersionedTensor *owner = self->manager_ctx;
  if (owner->deleter) owner->deleter(owner);
  free(self);
}

DLManagedTensor *retainTensor(PyObject *tensor) {
  DLManagedTensor *retained = malloc(sizeof *retained);
  VersionedTensor *owner;
  if (!retained) {
    PyErr_NoMemory();
    return NULL;
  }
  if (!requireTensor(tensor) || exchange->retain(tensor, &owner) != 0) {
    free(retained);
    return NULL;
  }
  *retained = (DLManagedTensor){owner->tensor, owner, releaseRetained};
  return retained;
}

typedef struct {
  VersionedTensor managed;
  int64_t sizes[FUSE_MAX_RANK], strides[FUSE_MAX_RANK];
} Borrowed;

static void releaseBorrowed(VersionedTensor *self) { free(self->context); }

PyObject *borrowTensor(const DLTensor *view) {
  Borrowed *borrowed = malloc(sizeof *borrowed);
  if (!borrowed) return PyErr_NoMemory();
  borrowed->managed = (VersionedTensor){{DLPACK_MAJOR, 0}, borrowed, releaseBorrowed, 0, *view};
  for (int i = 0; i < view->ndim; i++) {
    borrowed->sizes[i] = view->shape[i];
    borrowed->strides[i] = view->strides[i];
  }
  borrowed->managed.tensor.shape = borrowed->sizes;
  borrowed->managed.tensor.strides = borrowed->strides;
  void *object;
  return exchange->toObject(&borrowed->managed, &object) == 0 ? object : NULL;
}

DLManagedTensor *handleToken(void) {
  static int64_t bits;
  static DLManagedTensor token = {
      .dl_tensor = {.data = &bits, .device = {kDLCPU, 0}, .dtype = {kDLOpaqueHandle, 64, 1}}};
  return &token;
}
