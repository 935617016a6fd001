// The functions `parse` and `compile`, which make an executable for `_runtime` of MLIR text.
#include "graph.h"
#include "library.h"

PyObject *parseGraph(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *text, *name, *function;
  Py_ssize_t length;
  if (!PyArg_ParseTuple(arguments, "z#yz", &text, &length, &name, &function)) return NULL;
  Graph *self = (Graph *)PyObject_CallNoArgs((PyObject *)GraphType);
  if (!self) return NULL;
  fuseGraphDestroy(self->graph);
  PyThreadState *thread = PyEval_SaveThread();
  FuseStatus *status = text ? fuseGraphParse(text, (size_t)length, name, function, &self->graph)
                            : fuseGraphParseFile(name, function, &self->graph);
  if (!status) status = fuseGraphUseArgumentNames(self->graph);
  PyEval_RestoreThread(thread);
  if (!succeeded(status)) Py_CLEAR(self);
  return (PyObject *)self;
}

static PyObject *listElements(const FuseGraph *graph, const char *(*elementOf)(const FuseGraph *, int)) {
  PyObject *names = PyList_New(0);
  const char *element;
  for (int i = 0; names && (element = elementOf(graph, i)); i++) {
    PyObject *name = PyUnicode_FromString(element);
    if (!name || PyList_Append(names, name) < 0) Py_CLEAR(names);
    Py_XDECREF(name);
  }
  return names;
}

PyObject *compileGraph(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *object;
  if (!PyArg_ParseTuple(arguments, "O!", GraphType, &object)) return NULL;
  FuseGraph *graph = graphOf(object);
  FuseCompileOptions options = optionsOf(object);
  FuseExecutable *executable;
  PyThreadState *thread = PyEval_SaveThread();
  FuseStatus *status = fuseCompile(graph, &options, &executable);
  PyEval_RestoreThread(thread);
  if (!accepted(status)) return NULL;
  return Py_BuildValue("NNN", wrapExecutable(executable), listElements(graph, fuseGraphGetInputElement),
                       listElements(graph, fuseGraphGetOutputElement));
}
