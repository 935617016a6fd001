// What the files of the extension `fuse_mlir._native` share. `fuse_mlir/_native.pyi` describes it to Python.
#pragma once

#include "common.h"

#include <fuse-mlir/explain.h>

// module.c

/// The parts of PyTorch that a call needs. They are found through Python, so libtorch is not linked.
typedef struct {
  PyObject *tensorType;
  PyObject *emptyStrided;  ///< (sizes, strides, dtype) -> Tensor
  PyObject *threadCount;   ///< () -> int
  PyObject *isProfiling;   ///< () -> bool
  PyObject *profilerEvent; ///< (name) -> a context manager
} Torch;

extern Torch torch;
extern PyTypeObject *GraphType, *ExecutableType, *ExplanationType;

/// Fills in `torch`, if that has not been done. The module itself does not need PyTorch.
bool loadTorch(void);

// graph.c

extern PyType_Spec graphSpec;

FuseGraph *graphOf(PyObject *graph);
/// A FuseWriteFunction. `user` points to a bytes object, which is replaced, by null after a failure.
void appendText(void *user, const char *text, size_t length);

// options.c

PyObject *setOptions(PyObject *object, PyObject *arguments);
FuseCompileOptions optionsOf(PyObject *graph);

// explanation.c

extern PyType_Spec explanationSpec;

FuseExplanation *explanationOf(PyObject *explanation);

// cache.c

PyObject *hasCache(PyObject *module, PyObject *arguments);
PyObject *readCache(PyObject *module, PyObject *arguments);
PyObject *writeCache(PyObject *module, PyObject *arguments);

// export.c

PyObject *exportGraph(PyObject *module, PyObject *arguments);

// text.c

PyObject *parseGraph(PyObject *module, PyObject *arguments);
PyObject *compileGraph(PyObject *module, PyObject *arguments);

// executable.c

extern PyType_Spec executableSpec;

// weights.c

/// Names the frozen inputs at `positions` by their identities, and drops what was packed from them if their
/// versions have changed. `watcher` is as for Executable.watch_weights.
bool nameWeights(PyObject *watcher, const FuseExecutable *executable, PyObject *positions, PyObject *inputs,
                 uint64_t *name);

// tensors.c

/// Finds DLPack's table of C functions on `torch.tensorType`.
bool loadExchange(void);
/// Describes a tensor for as long as it lives unchanged.
bool viewTensor(PyObject *tensor, DLTensor *view);
/// Shares ownership of a tensor. The deleter does not need the GIL.
DLManagedTensor *retainTensor(PyObject *tensor);
/// A PyTorch tensor on memory that it does not own.
PyObject *borrowTensor(const DLTensor *view);
/// Stands for a value that stays in Python, where it is found by its node and not by these bits.
DLManagedTensor *handleToken(void);

// overlaps.c

/// 1 if the addresses of a written input meet those of another, 0 if not, and -1 after a failure.
int reachesWritten(const DLTensor *inputs, const char *isWritten, int count);

// call_outs.c

/// One run's link to Python, while the GIL is released.
typedef struct {
  Caller caller;
  PyObject *callback;       ///< (id, borrowed operands) -> results, with None for a handle.
  PyObject *borrowedCounts; ///< For each id, how many leading operands Python does not already hold.
  const FuseExecutable *executable;
  PyObject *event; ///< The profiler's, while a kernel runs.
} Host;

/// A FuseCallOutFunction whose `user` is a Host. It takes the GIL itself.
FuseStatus *callOut(void *user, const char *target, int64_t id, const DLTensor *inputs, int inputCount,
                    DLManagedTensor **outputs, int outputCount);

// profiler.c

/// The `observe` of FuseRunOptions, whose `observer` is a Host. It takes the GIL itself.
void recordStep(void *observer, int number, bool hasEnded);
