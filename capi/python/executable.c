// The type Executable: compiles a Graph, and is the whole of a call when the graph needs nothing of Python.
#include "native.h"

#include <stddef.h>
#include <string.h>
#include <structmember.h>

typedef struct {
  PyObject base;
  FuseExecutable *executable;
  int inputCount, outputCount;
  PyObject *outputDTypes;   ///< A tuple of torch.dtype.
  PyObject *borrowedCounts; ///< As in Host.
  PyObject *isWritten;      ///< A byte for each of the leading inputs; empty if none is written.
  PyObject *checkOverlaps;  ///< Gets the inputs if a written one may overlap another, and may raise.
  int hasSymbols;
  FuseLayout *layouts;        ///< Of the outputs: those of the last call, and room for the next one's.
  PyObject *allocations;      ///< For each of the former, the arguments of `torch.emptyStrided`; or null.
  PyObject *frozen, *watcher; ///< As for nameWeights, or null.
  PyObject *weakReferences;
  PyObject *explanation; ///< That calls add their times to, or null.
} Executable;

/// Where a Python number lives while it is passed as a tensor of rank 0.
typedef union {
  int64_t integer;
  double real;
  bool truth;
} Scalar;

/// Calls with no more tensors than this allocate nothing to describe them.
enum { STACK_TENSORS = 32 };

static bool readInput(PyObject *object, FuseDType dtype, DLTensor *input, Scalar *scalar) {
  if (dtype == FUSE_HANDLE) {
    *input = handleToken()->dl_tensor;
    return true;
  }
  if (!PyLong_Check(object) && !PyFloat_CheckExact(object)) return viewTensor(object, input);
  if (dtype == FUSE_F64) scalar->real = PyFloat_AsDouble(object);
  else if (dtype == FUSE_BOOL) scalar->truth = PyObject_IsTrue(object);
  else scalar->integer = PyLong_AsLongLong(object);
  *input = (DLTensor){.data = scalar, .device = {kDLCPU, 0}, .dtype = fuseDTypeToDLPack(dtype)};
  return !PyErr_Occurred();
}

static PyObject *describeAllocations(const Executable *self, const FuseLayout *layouts) {
  PyObject *all = PyTuple_New(self->outputCount);
  for (int i = 0; all && i < self->outputCount; i++) {
    const FuseLayout *layout = &layouts[i];
    PyObject *sizes = integerTuple(layout->sizes, layout->rank);
    PyObject *strides = integerTuple(layout->strides, layout->rank);
    PyObject *arguments = Py_BuildValue("NNO", sizes, strides, PyTuple_GetItem(self->outputDTypes, i));
    if (arguments) PyTuple_SetItem(all, i, arguments);
    else Py_CLEAR(all);
  }
  return all;
}

/// Most calls have the output layouts of the one before.
static PyObject *allocationsFor(Executable *self, const DLTensor *inputs) {
  if (self->allocations && !self->hasSymbols) return Py_NewRef(self->allocations);
  FuseLayout *next = self->layouts + self->outputCount;
  size_t bytes = (size_t)self->outputCount * sizeof *next;
  if (!succeeded(
          fuseExecutableInferOutputs(self->executable, inputs, self->inputCount, next, self->outputCount)))
    return NULL;
  bool isSame = self->allocations;
  for (int i = 0; isSame && i < self->outputCount; i++) {
    size_t used = (size_t)next[i].rank * sizeof(int64_t);
    isSame = !memcmp(next[i].sizes, self->layouts[i].sizes, used) &&
             !memcmp(next[i].strides, self->layouts[i].strides, used);
  }
  if (isSame) return Py_NewRef(self->allocations);
  // Making tuples may collect garbage, and so let another thread call. Nothing shared changes meanwhile.
  FuseLayout *own = PyMem_Malloc(bytes + 1);
  if (!own) return PyErr_NoMemory();
  PyObject *allocations = describeAllocations(self, memcpy(own, next, bytes));
  if (allocations) {
    memcpy(self->layouts, own, bytes);
    replaceReference(&self->allocations, Py_NewRef(allocations));
  }
  PyMem_Free(own);
  return allocations;
}

static PyObject *allocateOutputs(Executable *self, const DLTensor *inputs, DLTensor *outputs) {
  PyObject *layouts = allocationsFor(self, inputs);
  if (!layouts) return NULL;
  PyObject *tensors = PyList_New(self->outputCount);
  for (int i = 0; tensors && i < self->outputCount; i++) {
    PyObject *tensor = PyObject_Call(torch.emptyStrided, PyTuple_GetItem(layouts, i), NULL);
    PyList_SetItem(tensors, i, tensor);
    if (!tensor || !viewTensor(tensor, &outputs[i])) Py_CLEAR(tensors);
  }
  Py_DECREF(layouts);
  return tensors;
}

static bool run(const Executable *self, const DLTensor *inputs, const DLTensor *outputs, PyObject *callback,
                uint64_t weights) {
  PyObject *threads = PyObject_CallNoArgs(torch.threadCount);
  PyObject *isProfiling = threads ? PyObject_CallNoArgs(torch.isProfiling) : NULL;
  if (!isProfiling) {
    Py_XDECREF(threads);
    return false;
  }
  Host host = {.callback = callback, .borrowedCounts = self->borrowedCounts, .executable = self->executable};
  FuseRunOptions options = {.structSize = sizeof options,
                            .threads = (int)PyLong_AsLong(threads),
                            .callOut = callback ? callOut : NULL,
                            .user = &host,
                            .weights = weights,
                            .observe = isProfiling == Py_True ? recordStep : NULL,
                            .observer = &host,
                            .shouldCancel = isInterrupted,
                            .watchesFrozen = true};
  Py_DECREF(isProfiling);
  Py_DECREF(threads);
  host.caller.thread = PyEval_SaveThread();
  FuseStatus *status =
      self->explanation
          ? fuseExplanationRun(explanationOf(self->explanation), self->executable, inputs, self->inputCount,
                               outputs, self->outputCount, &options)
          : fuseRun(self->executable, inputs, self->inputCount, outputs, self->outputCount, &options);
  resumeCaller(&host.caller);
  return succeeded(status) && !host.caller.errorType;
}

static bool acceptsOverlaps(const Executable *self, PyObject *inputs, const DLTensor *tensors) {
  if (!PyBytes_Size(self->isWritten)) return true;
  int reaches =
      reachesWritten(tensors, PyBytes_AsString(self->isWritten), (int)PyBytes_Size(self->isWritten));
  if (reaches <= 0) return reaches == 0;
  PyObject *result = PyObject_CallFunctionObjArgs(self->checkOverlaps, inputs, NULL);
  Py_XDECREF(result);
  return result != NULL;
}

/// `tensors` has room for the inputs and then the outputs, and `scalars` for the inputs.
static PyObject *callWith(Executable *self, PyObject *inputs, PyObject *callback, DLTensor *tensors,
                          Scalar *scalars) {
  for (int i = 0; i < self->inputCount; i++) {
    FuseDType dtype = fuseExecutableGetInputType(self->executable, i)->dtype;
    if (!readInput(PyList_GetItem(inputs, i), dtype, &tensors[i], &scalars[i])) return NULL;
  }
  uint64_t weights = 0;
  if (!acceptsOverlaps(self, inputs, tensors) ||
      (self->frozen && !nameWeights(self->watcher, self->executable, self->frozen, inputs, &weights)))
    return NULL;
  PyObject *outputs = allocateOutputs(self, tensors, tensors + self->inputCount);
  if (outputs && !run(self, tensors, tensors + self->inputCount, callback, weights)) Py_CLEAR(outputs);
  return outputs;
}

static PyObject *callOnList(Executable *self, PyObject *inputs, PyObject *callback) {
  if (!inputs || !PyList_Check(inputs) || PyList_Size(inputs) != self->inputCount)
    return PyErr_Format(PyExc_TypeError, "expected a list of %d inputs, and perhaps a callback",
                        self->inputCount);
  size_t total = (size_t)self->inputCount + (size_t)self->outputCount;
  if (total <= STACK_TENSORS) {
    DLTensor tensors[STACK_TENSORS];
    Scalar scalars[STACK_TENSORS];
    return callWith(self, inputs, callback, tensors, scalars);
  }
  DLTensor *tensors = PyMem_Malloc(total * (sizeof(DLTensor) + sizeof(Scalar)));
  if (!tensors) return PyErr_NoMemory();
  PyObject *outputs = callWith(self, inputs, callback, tensors, (Scalar *)(tensors + total));
  PyMem_Free(tensors);
  return outputs;
}

static PyObject *call(PyObject *object, PyObject *arguments, PyObject *keywords) {
  Py_ssize_t count = keywords && PyDict_Size(keywords) ? 0 : PyTuple_Size(arguments);
  return callOnList((Executable *)object, count == 1 || count == 2 ? PyTuple_GetItem(arguments, 0) : NULL,
                    count == 2 ? PyTuple_GetItem(arguments, 1) : NULL);
}

static PyObject *callSpread(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
  PyObject *inputs = PyList_New(count);
  for (Py_ssize_t i = 0; inputs && i < count; i++) PyList_SetItem(inputs, i, Py_NewRef(arguments[i]));
  PyObject *outputs = inputs ? callOnList((Executable *)object, inputs, NULL) : NULL;
  Py_XDECREF(inputs);
  return outputs;
}

// Steps.

/// A list of `count` items of `itemSize` bytes, each made by `describe`.
static PyObject *describeAll(const void *items, int count, size_t itemSize,
                             PyObject *(*describe)(const void *)) {
  PyObject *list = PyList_New(count);
  for (int i = 0; list && i < count; i++) {
    PyObject *description = describe((const char *)items + (size_t)i * itemSize);
    if (description) PyList_SetItem(list, i, description);
    else Py_CLEAR(list);
  }
  return list;
}

static PyObject *describeFrame(const void *item) {
  const FuseFrame *frame = item;
  return Py_BuildValue("sis", frame->file, frame->line, frame->function);
}

static PyObject *describeOrigin(const void *item) {
  const FuseOrigin *origin = item;
  PyObject *frames = describeAll(origin->frames, origin->frameCount, sizeof(FuseFrame), describeFrame);
  return Py_BuildValue("sssN", origin->name, origin->target, origin->module, frames);
}

static PyObject *listKernels(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  const FuseExecutable *executable = ((Executable *)object)->executable;
  PyObject *kernels = PyList_New(0);
  for (int i = 0; kernels && i < fuseExecutableGetStepCount(executable); i++) {
    const FuseStep *step = fuseExecutableGetStep(executable, i);
    if (step->kind == FUSE_STEP_CALL_OUT) continue;
    PyObject *origins = describeAll(step->origins, step->originCount, sizeof(FuseOrigin), describeOrigin);
    PyObject *kernel = Py_BuildValue("ssN", step->name, step->reason, origins);
    if (!kernel || PyList_Append(kernels, kernel) < 0) Py_CLEAR(kernels);
    Py_XDECREF(kernel);
  }
  return kernels;
}

static PyObject *isFromCache(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  return PyBool_FromLong(fuseExecutableIsFromCache(((Executable *)object)->executable));
}

static PyObject *profileInto(PyObject *object, PyObject *arguments) {
  PyObject *explanation;
  if (!PyArg_ParseTuple(arguments, "O!", ExplanationType, &explanation)) return NULL;
  replaceReference(&((Executable *)object)->explanation, Py_NewRef(explanation));
  Py_RETURN_NONE;
}

// Frozen weights.

static PyObject *watchWeights(PyObject *object, PyObject *arguments) {
  Executable *self = (Executable *)object;
  PyObject *positions, *watcher;
  if (!PyArg_ParseTuple(arguments, "O!O", &PyTuple_Type, &positions, &watcher)) return NULL;
  replaceReference(&self->frozen, Py_NewRef(positions));
  replaceReference(&self->watcher, Py_NewRef(watcher));
  Py_RETURN_NONE;
}

static PyObject *dropPacked(PyObject *object, PyObject *name) {
  uint64_t weights = name == Py_None ? 0 : PyLong_AsUnsignedLongLong(name);
  if (PyErr_Occurred()) return NULL;
  fuseExecutableDropPacked(((Executable *)object)->executable, name == Py_None ? NULL : &weights);
  Py_RETURN_NONE;
}

// Lifetime.

static bool compile(Executable *self, PyObject *graph) {
  FuseCompileOptions options = optionsOf(graph);
  options.acceptsUnaligned = true;
  PyThreadState *thread = PyEval_SaveThread();
  FuseStatus *status = fuseCompile(graphOf(graph), &options, &self->executable);
  PyEval_RestoreThread(thread);
  if (!succeeded(status)) return false;
  self->inputCount = fuseExecutableGetInputCount(self->executable);
  self->outputCount = fuseExecutableGetOutputCount(self->executable);
  self->layouts = PyMem_Calloc(2 * (size_t)self->outputCount, sizeof *self->layouts);
  if (!self->layouts) return PyErr_NoMemory();
  if (PyTuple_Size(self->outputDTypes) == self->outputCount &&
      PyBytes_Size(self->isWritten) <= self->inputCount)
    return true;
  PyErr_SetString(PyExc_ValueError,
                  "there must be a dtype for each output, and at most a flag for each input");
  return false;
}

static PyObject *createExecutable(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  PyObject *graph, *outputDTypes, *borrowedCounts, *isWritten, *checkOverlaps;
  int hasSymbols;
  if (!PyArg_ParseTuple(arguments, "O!O!O!pSO", GraphType, &graph, &PyTuple_Type, &outputDTypes,
                        &PyTuple_Type, &borrowedCounts, &hasSymbols, &isWritten, &checkOverlaps) ||
      !loadTorch())
    return NULL;
  Executable *self = (Executable *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->outputDTypes = Py_NewRef(outputDTypes);
  self->borrowedCounts = Py_NewRef(borrowedCounts);
  self->isWritten = Py_NewRef(isWritten);
  self->checkOverlaps = Py_NewRef(checkOverlaps);
  self->hasSymbols = hasSymbols;
  if (!compile(self, graph)) Py_CLEAR(self);
  return (PyObject *)self;
}

static void destroyExecutable(PyObject *object) {
  Executable *self = (Executable *)object;
  if (self->weakReferences) PyObject_ClearWeakRefs(object);
  fuseExecutableDestroy(self->executable);
  Py_XDECREF(self->explanation);
  Py_XDECREF(self->frozen);
  Py_XDECREF(self->watcher);
  Py_XDECREF(self->outputDTypes);
  Py_XDECREF(self->borrowedCounts);
  Py_XDECREF(self->isWritten);
  Py_XDECREF(self->checkOverlaps);
  Py_XDECREF(self->allocations);
  PyMem_Free(self->layouts);
  freeObject(object);
}

static PyMethodDef methods[] = {{"kernels", listKernels, METH_NOARGS, NULL},
                                {"is_from_cache", isFromCache, METH_NOARGS, NULL},
                                {"profile_into", profileInto, METH_VARARGS, NULL},
                                {"watch_weights", watchWeights, METH_VARARGS, NULL},
                                {"drop_packed", dropPacked, METH_O, NULL},
                                {"call_spread", (PyCFunction)(void (*)(void))callSpread, METH_FASTCALL, NULL},
                                {0}};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Executable, weakReferences), READONLY, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, createExecutable}, {Py_tp_dealloc, destroyExecutable}, {Py_tp_call, call},
    {Py_tp_members, members},      {Py_tp_methods, methods},           {0}};

PyType_Spec executableSpec = {"fuse_mlir._native.Executable", sizeof(Executable), 0, Py_TPFLAGS_DEFAULT,
                              slots};
