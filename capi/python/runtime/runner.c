// The type Runner: an executable of either library, with its inputs, outputs and state.
#include "runtime.h"

// Descriptions.

static PyObject *describeSizes(const Port *port) {
  PyObject *sizes = PyTuple_New(port->type->sizes.count - isComplex(port->element));
  for (int i = 0; sizes && i < PyTuple_Size(sizes); i++) {
    FuseSize size = port->type->sizes.items[i];
    PyObject *item =
        size.expression ? PyUnicode_FromString(size.expression) : PyLong_FromLongLong(size.value);
    if (item) PyTuple_SetItem(sizes, i, item);
    else Py_CLEAR(sizes);
  }
  return sizes;
}

/// A name may be any bytes.
static PyObject *describePort(const Runner *self, int number) {
  const Port *port = &self->ports[number];
  bool isFrozen = self->library->fuseExecutableIsInputFrozen(self->executable, number);
  return Py_BuildValue("NsNNN", PyUnicode_DecodeFSDefault(port->name), port->element->name,
                       describeSizes(port), PyBool_FromLong(port->isWritten), PyBool_FromLong(isFrozen));
}

static PyObject *describePorts(const Runner *self, int first, int count) {
  PyObject *ports = PyList_New(count);
  for (int i = 0; ports && i < count; i++) {
    PyObject *port = describePort(self, first + i);
    if (port) PyList_SetItem(ports, i, port);
    else Py_CLEAR(ports);
  }
  return ports;
}

static PyObject *describe(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  const Runner *self = (Runner *)object;
  return Py_BuildValue("NNs", describePorts(self, 0, self->inputCount),
                       describePorts(self, self->inputCount, self->outputCount),
                       self->library->fuseExecutableGetCpu(self->executable));
}

// State.

static PyObject *createInstance(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  const Runner *self = (Runner *)object;
  FuseExecutable *instance;
  PyThreadState *thread = PyEval_SaveThread();
  FuseStatus *status = self->library->fuseExecutableCreateInstance(self->executable, &instance);
  PyEval_RestoreThread(thread);
  return self->library->accepted(status) ? self->library->wrapExecutable(instance) : NULL;
}

static PyObject *resetState(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  const Runner *self = (Runner *)object;
  PyThreadState *thread = PyEval_SaveThread();
  FuseStatus *status = self->library->fuseExecutableResetState(self->executable);
  PyEval_RestoreThread(thread);
  return self->library->accepted(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *copyState(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  const Runner *self = (Runner *)object;
  PyObject *state = PyDict_New();
  for (int i = 0; state && i < self->library->fuseExecutableGetStateCount(self->executable); i++) {
    PyObject *name =
        PyUnicode_DecodeFSDefault(self->library->fuseExecutableGetStateName(self->executable, i));
    PyObject *array = name ? copyToArray(self->library->fuseExecutableGetState(self->executable, i)) : NULL;
    if (!array || PyDict_SetItem(state, name, array) < 0) Py_CLEAR(state);
    Py_XDECREF(array);
    Py_XDECREF(name);
  }
  return state;
}

static PyObject *dropPacked(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  const Runner *self = (Runner *)object;
  self->library->fuseExecutableDropPacked(self->executable, NULL);
  Py_RETURN_NONE;
}

// Lifetime.

/// `elements` has MLIR's names for those of a `func.func`, and is otherwise empty.
static bool chooseElement(Port *port, PyObject *elements, int index) {
  const char *written =
      index < PyList_Size(elements) ? PyUnicode_AsUTF8AndSize(PyList_GetItem(elements, index), NULL) : "";
  if (!written) return false;
  port->element = elementNamed(written);
  if (!port->element) port->element = elementOfType(fuseDTypeToDLPack(port->type->dtype));
  port->isSignless = *written == 'i' && port->type->dtype != FUSE_BOOL;
  if (!port->element)
    PyErr_Format(PyExc_ValueError, "'%s' is a handle, which only a C program can pass", port->name);
  return port->element != NULL;
}

static bool readPorts(Runner *self, PyObject *inputElements, PyObject *outputElements) {
  const Library *library = self->library;
  self->inputCount = library->fuseExecutableGetInputCount(self->executable);
  self->outputCount = library->fuseExecutableGetOutputCount(self->executable);
  Port *port = self->ports = PyMem_Calloc((size_t)self->inputCount + (size_t)self->outputCount, sizeof(Port));
  if (!port) return PyErr_NoMemory();
  for (int i = 0; i < self->inputCount; i++, port++) {
    *port = (Port){library->fuseExecutableGetInputName(self->executable, i),
                   library->fuseExecutableGetInputType(self->executable, i),
                   .isWritten = library->fuseExecutableWritesInput(self->executable, i)};
    if (!chooseElement(port, inputElements, i)) return false;
  }
  for (int i = 0; i < self->outputCount; i++, port++) {
    *port = (Port){.name = library->fuseExecutableGetOutputName(self->executable, i),
                   .type = library->fuseExecutableGetOutputType(self->executable, i)};
    if (!chooseElement(port, outputElements, i)) return false;
  }
  return true;
}

static PyObject *createRunner(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  PyObject *capsule, *inputElements, *outputElements;
  if (!PyArg_ParseTuple(arguments, "OO!O!", &capsule, &PyList_Type, &inputElements, &PyList_Type,
                        &outputElements))
    return NULL;
  FuseExecutable *executable = PyCapsule_GetPointer(capsule, EXECUTABLE_CAPSULE);
  Runner *self = executable ? (Runner *)PyType_GenericAlloc(type, 0) : NULL;
  if (!self) return NULL;
  self->capsule = Py_NewRef(capsule);
  self->library = PyCapsule_GetContext(capsule);
  self->executable = executable;
  if (!readPorts(self, inputElements, outputElements)) Py_CLEAR(self);
  return (PyObject *)self;
}

static void destroyRunner(PyObject *object) {
  Runner *self = (Runner *)object;
  PyMem_Free(self->ports);
  Py_XDECREF(self->capsule);
  freeObject(object);
}

static PyMethodDef methods[] = {
    {"run", runRunner, METH_VARARGS, NULL},
    {"describe", describe, METH_NOARGS, NULL},
    {"create_instance", createInstance, METH_NOARGS, NULL},
    {"reset_state", resetState, METH_NOARGS, NULL},
    {"copy_state", copyState, METH_NOARGS, NULL},
    {"drop_packed", dropPacked, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, createRunner}, {Py_tp_dealloc, destroyRunner}, {Py_tp_methods, methods}, {0}};

PyType_Spec runnerSpec = {"fuse_mlir._runtime.Runner", sizeof(Runner), 0, Py_TPFLAGS_DEFAULT, slots};
