// The methods of Graph for writes, scalars, checks, control flow and strict regions.
#include "graph.h"

#include <string.h>

PyObject *addWrite(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  PyObject *first, *second;
  FuseValue target, value;
  if (!PyArg_ParseTuple(arguments, "OO", &first, &second) || !readValue(self, first, &target) ||
      !readValue(self, second, &value))
    return NULL;
  return returnValue(self, fuseGraphAddWrite(self->graph, target, value));
}

PyObject *addItem(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  FuseValue tensor;
  return readValue(self, arguments, &tensor) ? returnValue(self, fuseGraphAddItem(self->graph, tensor))
                                             : NULL;
}

PyObject *addArith(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  const char *kind;
  PyObject *list;
  FuseValues operands;
  if (!PyArg_ParseTuple(arguments, "sO", &kind, &list) || !READ_LIST(self, list, readValue, operands))
    return NULL;
  return returnValue(self, fuseGraphAddArith(self->graph, kind, operands));
}

PyObject *addAssert(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  PyObject *position;
  const char *message;
  FuseValue condition;
  if (!PyArg_ParseTuple(arguments, "Os", &position, &message) || !readValue(self, position, &condition))
    return NULL;
  fuseGraphAddAssert(self->graph, condition, message);
  return returnNone(self);
}

PyObject *addConstraint(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  PyObject *position, *least, *most;
  FuseValue value;
  if (!PyArg_ParseTuple(arguments, "OOO", &position, &least, &most) || !readValue(self, position, &value))
    return NULL;
  int64_t min = least == Py_None ? 0 : PyLong_AsLongLong(least),
          max = most == Py_None ? 0 : PyLong_AsLongLong(most);
  if (PyErr_Occurred()) return NULL;
  fuseGraphAddConstraint(self->graph, value, least == Py_None ? NULL : &min, most == Py_None ? NULL : &max);
  return returnNone(self);
}

PyObject *addMarker(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  const char *name;
  PyObject *list;
  FuseValues given;
  int count;
  if (!PyArg_ParseTuple(arguments, "sOi", &name, &list, &count) || !READ_LIST(self, list, readValue, given))
    return NULL;
  FuseValue *results = allocate(self, count, sizeof *results),
            condition = given.count ? given.items[0] : FUSE_ABSENT;
  if (!results) return NULL;
  if (strcmp(name, "begin_if") == 0) fuseGraphBeginIf(self->graph, condition);
  else if (strcmp(name, "begin_else") == 0) fuseGraphBeginElse(self->graph, given);
  else if (strcmp(name, "end_if") == 0) fuseGraphEndIf(self->graph, given, results);
  else if (strcmp(name, "begin_while") == 0) fuseGraphBeginWhile(self->graph, given, results);
  else if (strcmp(name, "begin_loop_body") == 0) fuseGraphBeginLoopBody(self->graph, condition, results);
  else fuseGraphEndWhile(self->graph, given, results);
  return returnValues(self, results, count);
}

PyObject *beginStrict(PyObject *object, PyObject *arguments) {
  Graph *self = (Graph *)object;
  PyObject *description;
  FuseOrigin origin;
  int isChecked;
  if (!PyArg_ParseTuple(arguments, "Op", &description, &isChecked) || !readOrigin(self, description, &origin))
    return NULL;
  fuseGraphBeginStrict(self->graph, &origin, isChecked);
  return finishCall(self) ? PyLong_FromLong(fuseGraphGetStrictRegion(self->graph)) : NULL;
}

PyObject *resumeStrict(PyObject *object, PyObject *arguments) {
  int region;
  if (!PyArg_ParseTuple(arguments, "i", &region)) return NULL;
  fuseGraphResumeStrict(graphOf(object), region);
  return returnNone((Graph *)object);
}

PyObject *endStrict(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  fuseGraphEndStrict(graphOf(object));
  return returnNone((Graph *)object);
}
