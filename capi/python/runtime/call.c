// One call of a Runner: copies the arguments that do not lie as the program needs, makes the results, and
// runs.
#include "runtime.h"

typedef struct {
  const Runner *runner;
  Argument *arguments;
  // Each has the inputs and then the outputs. The tensors' sizes and strides are in the layouts.
  DLTensor *tensors;
  FuseLayout *layouts;
} Call;

/// Describes an argument where it lies, and says whether that description is true.
static bool viewInPlace(const Call *call, int input) {
  const Strided *given = &call->arguments[input].given;
  FuseLayout *layout = &call->layouts[input];
  bool goesForward = true;
  for (int dim = 0; dim < given->rank; dim++) {
    layout->sizes[dim] = given->sizes[dim];
    layout->strides[dim] =
        given->byteStrides[dim] % given->width ? -1 : given->byteStrides[dim] / given->width;
    goesForward &= layout->strides[dim] >= 0;
  }
  call->tensors[input] = (DLTensor){given->data,
                                    {kDLCPU, 0},
                                    given->rank,
                                    fuseDTypeToDLPack(call->runner->ports[input].type->dtype),
                                    layout->sizes,
                                    layout->strides,
                                    0};
  return goesForward && liesAs(given, &call->tensors[input]);
}

/// A stride that is a symbol of its own takes whatever value it is offered, so that must keep elements apart.
/// Constant strides are left as they were given, for the runtime to refuse a copy that would lose elements.
static void offerStrides(const FuseType *type, FuseLayout *layout) {
  uint64_t extent = 1;
  const FuseSize *strides = type->strides.items;
  for (int dim = 0; dim < type->strides.count; dim++) {
    if (!strides[dim].expression && layout->sizes[dim])
      extent += (uint64_t)(layout->sizes[dim] - 1) * (uint64_t)strides[dim].value;
  }
  for (int dim = type->sizes.count - 1; dim >= 0; dim--) {
    if (type->strides.count && !strides[dim].expression) continue;
    layout->strides[dim] = (int64_t)extent;
    extent *= (uint64_t)layout->sizes[dim];
  }
}

/// Fills the copies, or else takes back those that the program wrote.
static void moveCopies(const Call *call, bool goesBack) {
  for (int i = 0; i < call->runner->inputCount; i++) {
    const Argument *argument = &call->arguments[i];
    if (!argument->copy) continue;
    Strided copy = stridedOf(&call->tensors[i]);
    if (!goesBack) copyStrided(&copy, &argument->given);
    else if (call->runner->ports[i].isWritten) copyStrided(&argument->given, &copy);
  }
}

static bool rearrange(const Call *call) {
  const Runner *runner = call->runner;
  for (int i = 0; i < runner->inputCount; i++) offerStrides(runner->ports[i].type, &call->layouts[i]);
  FuseLayout *needed = PyMem_Calloc((size_t)runner->inputCount, sizeof *needed);
  if (!needed) return PyErr_NoMemory();
  bool isDone = runner->library->accepted(runner->library->fuseExecutableInferInputs(
      runner->executable, call->tensors, runner->inputCount, needed));
  for (int i = 0; isDone && i < runner->inputCount; i++) {
    Argument *argument = &call->arguments[i];
    for (int dim = 0; dim < needed[i].rank; dim++) call->layouts[i].strides[dim] = needed[i].strides[dim];
    if (liesAs(&argument->given, &call->tensors[i])) continue;
    argument->copy = allocateLayout(&needed[i], argument->given.width, &call->tensors[i].data);
    isDone = argument->copy || PyErr_NoMemory();
  }
  PyMem_Free(needed);
  return isDone;
}

static FuseStatus *inferOutputs(const Call *call) {
  const Runner *runner = call->runner;
  return runner->library->fuseExecutableInferOutputs(runner->executable, call->tensors, runner->inputCount,
                                                     call->layouts + runner->inputCount, runner->outputCount);
}

/// Most arguments lie as they should. If they are refused for another reason, they will be again.
static bool bindInputs(const Call *call, PyObject *objects) {
  const Runner *runner = call->runner;
  bool areInPlace = true;
  for (int i = 0; i < runner->inputCount; i++) {
    if (!readArgument(&runner->ports[i], PyTuple_GetItem(objects, i), &call->arguments[i])) return false;
    areInPlace &= viewInPlace(call, i);
  }
  FuseStatus *status = areInPlace ? inferOutputs(call) : NULL;
  if (areInPlace && !status) return true;
  runner->library->fuseStatusDestroy(status);
  if (!rearrange(call)) return false;
  PyThreadState *thread = PyEval_SaveThread();
  moveCopies(call, false);
  PyEval_RestoreThread(thread);
  return runner->library->accepted(inferOutputs(call));
}

static PyObject *createOutputs(const Call *call) {
  const Runner *runner = call->runner;
  PyObject *outputs = PyTuple_New(runner->outputCount);
  for (int i = 0, port = runner->inputCount; outputs && i < runner->outputCount; i++, port++) {
    PyObject *array = createArray(runner->ports[port].element, &call->layouts[port], &call->tensors[port]);
    if (array) PyTuple_SetItem(outputs, i, array);
    else Py_CLEAR(outputs);
  }
  return outputs;
}

static bool run(const Call *call, int threads, uint64_t weights) {
  const Runner *runner = call->runner;
  Caller caller = {.thread = PyEval_SaveThread()};
  FuseRunOptions options = {.structSize = sizeof options,
                            .threads = threads,
                            .user = &caller,
                            .weights = weights,
                            .shouldCancel = isInterrupted,
                            .watchesFrozen = weights != 0};
  FuseStatus *status =
      runner->library->fuseRun(runner->executable, call->tensors, runner->inputCount,
                               call->tensors + runner->inputCount, runner->outputCount, &options);
  if (!status) moveCopies(call, true);
  resumeCaller(&caller);
  return runner->library->accepted(status) && !caller.errorType;
}

PyObject *runRunner(PyObject *object, PyObject *arguments) {
  const Runner *runner = (Runner *)object;
  PyObject *objects, *outputs = NULL;
  int threads;
  unsigned long long weights;
  if (!PyArg_ParseTuple(arguments, "O!iK", &PyTuple_Type, &objects, &threads, &weights)) return NULL;
  if (PyTuple_Size(objects) != runner->inputCount)
    return PyErr_Format(PyExc_TypeError, "expected %d inputs", runner->inputCount);
  size_t total = (size_t)runner->inputCount + (size_t)runner->outputCount;
  Call call = {runner, PyMem_Calloc((size_t)runner->inputCount, sizeof(Argument)),
               PyMem_Calloc(total, sizeof(DLTensor)), PyMem_Calloc(total, sizeof(FuseLayout))};
  if (!call.arguments || !call.tensors || !call.layouts) PyErr_NoMemory();
  else if (bindInputs(&call, objects)) outputs = createOutputs(&call);
  if (outputs && !run(&call, threads, weights)) Py_CLEAR(outputs);
  for (int i = 0; call.arguments && i < runner->inputCount; i++) releaseArgument(&call.arguments[i]);
  PyMem_Free(call.arguments);
  PyMem_Free(call.tensors);
  PyMem_Free(call.layouts);
  return outputs;
}
