// The options with which a Graph is compiled, explained and exported.
#include "graph.h"

/// The GIL has been released, and an exception is left for the caller that takes it again.
static bool showTuning(void *callback, const FuseTuningProgress *p) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *result = PyErr_CheckSignals() < 0 ? NULL
                                              : PyObject_CallFunction(callback, "iiysd", p->done, p->total,
                                                                      p->origin, p->schedules, p->speedup);
  bool hasRaised = !result;
  Py_XDECREF(result);
  PyGILState_Release(state);
  return hasRaised;
}

PyObject *setOptions(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  FuseCompileOptions options = {.schedulesName = "the option 'schedules'", .showTuning = showTuning};
  int tuning;
  if (!PyArg_ParseTuple(arguments, "zidiO", &options.schedules, &tuning, &options.tuningSeconds,
                        &options.tuningThreads, &options.user))
    return NULL;
  options.tuning = (FuseTuning)tuning;
  self->options = options;
  replaceReference(&self->optionArguments, Py_NewRef(arguments));
  Py_RETURN_NONE;
}

FuseCompileOptions optionsOf(PyObject *graph) {
  FuseCompileOptions options = ((Graph *)graph)->options;
  options.structSize = sizeof options;
  return options;
}
