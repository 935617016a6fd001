// Shows each run of a kernel as an event of torch.profiler. PyTorch records the ops of call-outs itself.
#include "native.h"

/// More origins than this would push the columns of the profiler's table apart.
enum { MOST_NAMED_ORIGINS = 4 };

/// Such as `fuse.kernel.0 (mul, add)`.
static PyObject *eventName(const FuseStep *step) {
  PyObject *name = PyUnicode_FromFormat("%s (", step->name);
  for (int i = 0; i < step->originCount && i <= MOST_NAMED_ORIGINS; i++) {
    const char *origin = i < MOST_NAMED_ORIGINS ? step->origins[i].name : "...";
    PyUnicode_AppendAndDel(&name, PyUnicode_FromFormat("%s%s", i ? ", " : "", origin));
  }
  PyUnicode_AppendAndDel(&name, PyUnicode_FromString(")"));
  return name;
}

void recordStep(void *observer, int number, bool hasEnded) {
  Host *host = observer;
  const FuseStep *step = fuseExecutableGetStep(host->executable, number);
  if (step->kind == FUSE_STEP_CALL_OUT || (hasEnded && !host->event)) return;
  PyEval_RestoreThread(host->caller.thread);
  PyObject *outcome;
  if (hasEnded) {
    outcome = PyObject_CallMethod(host->event, "__exit__", "OOO", Py_None, Py_None, Py_None);
  } else {
    host->event = PyObject_CallFunction(torch.profilerEvent, "N", eventName(step));
    outcome = host->event ? PyObject_CallMethod(host->event, "__enter__", NULL) : NULL;
  }
  if (!outcome) PyErr_WriteUnraisable(torch.profilerEvent); // A lost event is no reason to fail the call.
  if (hasEnded || !outcome) Py_CLEAR(host->event);
  Py_XDECREF(outcome);
  host->caller.thread = PyEval_SaveThread();
}
