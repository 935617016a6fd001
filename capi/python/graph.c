// The type Graph: graph.h for Python. A value is its position in the graph's list of values.
#include "graph.h"

#include <string.h>

FuseGraph *graphOf(PyObject *graph) { return ((Graph *)graph)->graph; }

// Python's lists as the C API's. Strings are borrowed from the call's arguments.

void *allocate(Graph *self, Py_ssize_t count, size_t itemSize) {
  PyObject *owner = PyByteArray_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)itemSize);
  bool kept = owner && PyList_Append(self->temporaries, owner) == 0;
  void *items = kept ? memset(PyByteArray_AsString(owner), 0, (size_t)count * itemSize) : NULL;
  Py_XDECREF(owner);
  return items;
}

void *readList(Graph *self, PyObject *list, Reader read, size_t itemSize, int *count) {
  if (!PyList_Check(list)) {
    PyErr_Format(PyExc_TypeError, "expected a list, not %R", list);
    return NULL;
  }
  *count = (int)PyList_Size(list);
  char *items = allocate(self, *count, itemSize);
  for (int i = 0; items && i < *count; i++)
    if (!read(self, PyList_GetItem(list, i), items + (size_t)i * itemSize)) return NULL;
  return items;
}

static bool readInteger(Graph *Py_UNUSED(self), PyObject *object, void *item) {
  *(int64_t *)item = PyLong_AsLongLong(object);
  return !PyErr_Occurred();
}

static bool readSize(Graph *self, PyObject *object, void *item) {
  FuseSize *size = item;
  if (!PyUnicode_Check(object)) return readInteger(self, object, &size->value);
  size->expression = PyUnicode_AsUTF8AndSize(object, NULL);
  return size->expression != NULL;
}

bool readValue(Graph *self, PyObject *object, void *item) {
  Py_ssize_t position = PyLong_AsSsize_t(object);
  if (position < 0 || position >= self->valueCount) {
    PyErr_Format(PyExc_ValueError, "%R is not a value of this graph", object);
    return false;
  }
  *(FuseValue *)item = self->values[position];
  return true;
}

static bool readType(Graph *self, PyObject *object, void *item) {
  FuseType *type = item;
  PyObject *sizes, *strides;
  int dtype;
  if (!PyArg_ParseTuple(object, "iOO", &dtype, &sizes, &strides)) return false;
  type->dtype = (FuseDType)dtype;
  return READ_LIST(self, sizes, readSize, type->sizes) && READ_LIST(self, strides, readSize, type->strides);
}

static bool readFrame(Graph *Py_UNUSED(self), PyObject *object, void *item) {
  FuseFrame *frame = item;
  return PyArg_ParseTuple(object, "sis", &frame->file, &frame->line, &frame->function);
}

bool readOrigin(Graph *self, PyObject *object, FuseOrigin *origin) {
  PyObject *frames;
  if (!PyArg_ParseTuple(object, "sssO", &origin->name, &origin->target, &origin->module, &frames))
    return false;
  origin->frames = readList(self, frames, readFrame, sizeof(FuseFrame), &origin->frameCount);
  return origin->frames != NULL;
}

static bool readArgument(Graph *self, PyObject *object, void *item) {
  FuseArgument *argument = item;
  const char *field;
  PyObject *content;
  if (object == Py_None) return true;
  if (!PyArg_ParseTuple(object, "sO", &field, &content)) return false;
  argument->present = true;
  if (strcmp(field, "values") == 0) return READ_LIST(self, content, readValue, argument->values);
  if (strcmp(field, "ints") == 0) return READ_LIST(self, content, readInteger, argument->ints);
  if (strcmp(field, "sizes") == 0) return READ_LIST(self, content, readSize, argument->sizes);
  if (strcmp(field, "integer") == 0) return readInteger(self, content, &argument->integer);
  argument->real = PyFloat_AsDouble(content);
  return !PyErr_Occurred();
}

// Results.

bool finishCall(Graph *self) {
  return PyList_SetSlice(self->temporaries, 0, PY_SSIZE_T_MAX, NULL) == 0 &&
         succeeded(fuseGraphTakeError(self->graph));
}

static PyObject *remember(Graph *self, FuseValue value) {
  if (self->valueCount == self->valueCapacity) {
    Py_ssize_t capacity = 2 * self->valueCapacity + 1;
    FuseValue *values = PyMem_Realloc(self->values, (size_t)capacity * sizeof *values);
    if (!values) return PyErr_NoMemory();
    self->values = values;
    self->valueCapacity = capacity;
  }
  self->values[self->valueCount] = value;
  return PyLong_FromSsize_t(self->valueCount++);
}

PyObject *returnNone(Graph *self) { return finishCall(self) ? Py_NewRef(Py_None) : NULL; }

PyObject *returnValue(Graph *self, FuseValue value) {
  return finishCall(self) ? remember(self, value) : NULL;
}

PyObject *returnValues(Graph *self, const FuseValue *values, int count) {
  PyObject *list = PyList_New(count);
  for (int i = 0; list && i < count; i++) {
    PyObject *position = remember(self, values[i]);
    if (position) PyList_SetItem(list, i, position);
    else Py_CLEAR(list);
  }
  if (list && !finishCall(self)) Py_CLEAR(list);
  return list;
}

// Methods.

static PyObject *pushOrigin(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  FuseOrigin origin;
  if (!readOrigin(self, arguments, &origin)) return NULL;
  fuseGraphPushOrigin(self->graph, &origin);
  return returnNone(self);
}

static PyObject *popOrigin(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  fuseGraphPopOrigin(graphOf(object));
  return returnNone((Graph *)object);
}

static PyObject *addInput(PyObject *object, PyObject *description) {
  Graph *self = (Graph *)object;
  FuseType type;
  return readType(self, description, &type) ? returnValue(self, fuseGraphAddInput(self->graph, type)) : NULL;
}

static PyObject *addFrozenInput(PyObject *object, PyObject *description) {
  Graph *self = (Graph *)object;
  FuseType type;
  return readType(self, description, &type) ? returnValue(self, fuseGraphAddFrozenInput(self->graph, type))
                                            : NULL;
}

static PyObject *addScalarInput(PyObject *object, PyObject *arguments) {
  int dtype;
  if (!PyArg_ParseTuple(arguments, "i", &dtype)) return NULL;
  return returnValue((Graph *)object, fuseGraphAddScalarInput(graphOf(object), (FuseDType)dtype));
}

static PyObject *addSizeInput(PyObject *object, PyObject *arguments) {
  const char *symbol;
  if (!PyArg_ParseTuple(arguments, "s", &symbol)) return NULL;
  return returnValue((Graph *)object, fuseGraphAddSizeInput(graphOf(object), symbol));
}

static PyObject *setSizeHint(PyObject *object, PyObject *arguments) {
  const char *symbol;
  long long hint;
  if (!PyArg_ParseTuple(arguments, "sL", &symbol, &hint)) return NULL;
  fuseGraphSetSizeHint(graphOf(object), symbol, hint);
  return returnNone((Graph *)object);
}

static PyObject *addScalar(PyObject *object, PyObject *scalar) {
  Graph *self = (Graph *)object;
  FuseSize size = {0};
  if (PyBool_Check(scalar)) return returnValue(self, fuseGraphAddBool(self->graph, scalar == Py_True));
  if (PyFloat_Check(scalar))
    return returnValue(self, fuseGraphAddReal(self->graph, PyFloat_AsDouble(scalar)));
  if (!readSize(self, scalar, &size)) return NULL;
  return returnValue(self, size.expression ? fuseGraphAddSize(self->graph, size)
                                           : fuseGraphAddInteger(self->graph, size.value));
}

static PyObject *addOp(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  const char *name;
  PyObject *argumentList, *typeList;
  int argumentCount, resultCount = 1;
  if (!PyArg_ParseTuple(arguments, "sOO", &name, &argumentList, &typeList)) return NULL;
  FuseArgument *given = readList(self, argumentList, readArgument, sizeof *given, &argumentCount);
  bool isInferred = typeList == Py_None;
  FuseType *types =
      given && !isInferred ? readList(self, typeList, readType, sizeof *types, &resultCount) : NULL;
  FuseValue *results = given && (types || isInferred) ? allocate(self, resultCount, sizeof *results) : NULL;
  if (!results) return NULL;
  fuseGraphAddOp(self->graph, name, given, argumentCount, types, results, resultCount);
  return returnValues(self, results, resultCount);
}

static PyObject *addCallOut(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  const char *target, *reason;
  long long id;
  PyObject *inputList, *typeList;
  FuseValues inputs;
  int resultCount;
  if (!PyArg_ParseTuple(arguments, "sLsOO", &target, &id, &reason, &inputList, &typeList) ||
      !READ_LIST(self, inputList, readValue, inputs))
    return NULL;
  FuseType *types = readList(self, typeList, readType, sizeof *types, &resultCount);
  FuseValue *results = types ? allocate(self, resultCount, sizeof *results) : NULL;
  if (!results) return NULL;
  fuseGraphAddCallOutWithReason(self->graph, target, id, reason, inputs, types, results, resultCount);
  return returnValues(self, results, resultCount);
}

static PyObject *addOutput(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  PyObject *position, *strideList;
  FuseValue value;
  FuseSizes strides;
  if (!PyArg_ParseTuple(arguments, "OO", &position, &strideList) || !readValue(self, position, &value) ||
      !READ_LIST(self, strideList, readSize, strides))
    return NULL;
  fuseGraphAddOutput(self->graph, value, strides);
  return returnNone(self);
}

void appendText(void *user, const char *text, size_t length) {
  PyBytes_ConcatAndDel(user, PyBytes_FromStringAndSize(text, (Py_ssize_t)length));
}

static PyObject *printGraph(PyObject *object) {
  PyObject *bytes = PyBytes_FromString("");
  bool printed = bytes && succeeded(fuseGraphPrint(graphOf(object), appendText, (void *)&bytes));
  PyObject *text = printed && bytes ? PyUnicode_FromEncodedObject(bytes, "utf-8", "replace") : NULL;
  Py_XDECREF(bytes);
  return text;
}

static PyObject *createGraph(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                             PyObject *Py_UNUSED(keywords)) {
  Graph *self = (Graph *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->temporaries = PyList_New(0);
  if (!self->temporaries || !succeeded(fuseGraphCreate(&self->graph))) Py_CLEAR(self);
  return (PyObject *)self;
}

static void destroyGraph(PyObject *object) {
  Graph *self = (Graph *)object;
  fuseGraphDestroy(self->graph);
  PyMem_Free(self->values);
  Py_XDECREF(self->temporaries);
  Py_XDECREF(self->optionArguments);
  freeObject(object);
}

static PyMethodDef methods[] = {
    {"push_origin", pushOrigin, METH_VARARGS, NULL},
    {"pop_origin", popOrigin, METH_NOARGS, NULL},
    {"add_input", addInput, METH_O, NULL},
    {"add_frozen_input", addFrozenInput, METH_O, NULL},
    {"add_scalar_input", addScalarInput, METH_VARARGS, NULL},
    {"add_size_input", addSizeInput, METH_VARARGS, NULL},
    {"set_size_hint", setSizeHint, METH_VARARGS, NULL},
    {"add_scalar", addScalar, METH_O, NULL},
    {"add_op", addOp, METH_VARARGS, NULL},
    {"add_call_out", addCallOut, METH_VARARGS, NULL},
    {"add_write", addWrite, METH_VARARGS, NULL},
    {"add_item", addItem, METH_O, NULL},
    {"add_arith", addArith, METH_VARARGS, NULL},
    {"add_assert", addAssert, METH_VARARGS, NULL},
    {"add_constraint", addConstraint, METH_VARARGS, NULL},
    {"add_marker", addMarker, METH_VARARGS, NULL},
    {"begin_strict", beginStrict, METH_VARARGS, NULL},
    {"resume_strict", resumeStrict, METH_VARARGS, NULL},
    {"end_strict", endStrict, METH_NOARGS, NULL},
    {"set_options", setOptions, METH_VARARGS, NULL},
    {"add_output", addOutput, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_new, createGraph},
                              {Py_tp_dealloc, destroyGraph},
                              {Py_tp_str, printGraph},
                              {Py_tp_methods, methods},
                              {0}};

PyType_Spec graphSpec = {"fuse_mlir._native.Graph", sizeof(Graph), 0, Py_TPFLAGS_DEFAULT, slots};
