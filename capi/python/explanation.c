// The type Explanation: explain.h for Python.
#include "native.h"

typedef struct {
  PyObject base;
  FuseExplanation *explanation;
} Explanation;

FuseExplanation *explanationOf(PyObject *explanation) { return ((Explanation *)explanation)->explanation; }

static PyObject *returnStatus(FuseStatus *status) { return succeeded(status) ? Py_NewRef(Py_None) : NULL; }

static PyObject *setTitle(PyObject *self, PyObject *arguments) {
  const char *name, *note;
  if (!PyArg_ParseTuple(arguments, "ss", &name, &note)) return NULL;
  return returnStatus(fuseExplanationSetTitle(explanationOf(self), name, note));
}

static PyObject *setSource(PyObject *self, PyObject *arguments) {
  const char *file, *text;
  if (!PyArg_ParseTuple(arguments, "ss", &file, &text)) return NULL;
  return returnStatus(fuseExplanationSetSource(explanationOf(self), file, text));
}

static PyObject *modelCores(PyObject *self, PyObject *arguments) {
  int cores;
  if (!PyArg_ParseTuple(arguments, "i", &cores)) return NULL;
  return returnStatus(fuseExplanationModelCores(explanationOf(self), cores));
}

static PyObject *writeAll(PyObject *Py_UNUSED(self), PyObject *arguments) {
  PyObject *list;
  int format;
  if (!PyArg_ParseTuple(arguments, "O!i", &PyList_Type, &list, &format)) return NULL;
  int count = (int)PyList_Size(list);
  for (int i = 0; i < count; i++)
    if (!PyObject_TypeCheck(PyList_GetItem(list, i), ExplanationType))
      return PyErr_Format(PyExc_TypeError, "expected a list of explanations");
  FuseExplanation **all = (FuseExplanation **)PyMem_Calloc((size_t)count, sizeof *all);
  if (!all) return PyErr_NoMemory();
  for (int i = 0; i < count; i++) all[i] = explanationOf(PyList_GetItem(list, i));
  PyObject *bytes = PyBytes_FromString("");
  if (bytes && !succeeded(fuseExplanationWrite(all, count, (FuseFormat)format, appendText, (void *)&bytes)))
    Py_CLEAR(bytes);
  PyMem_Free((void *)all);
  return bytes;
}

static PyObject *createExplanation(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  PyObject *graph;
  if (!PyArg_ParseTuple(arguments, "O!", GraphType, &graph)) return NULL;
  Explanation *self = (Explanation *)PyType_GenericAlloc(type, 0);
  FuseCompileOptions options = optionsOf(graph);
  if (self && !succeeded(fuseExplain(graphOf(graph), &options, &self->explanation))) Py_CLEAR(self);
  return (PyObject *)self;
}

static void destroyExplanation(PyObject *self) {
  fuseExplanationDestroy(explanationOf(self));
  freeObject(self);
}

static PyMethodDef methods[] = {
    {"set_title", setTitle, METH_VARARGS, NULL},
    {"set_source", setSource, METH_VARARGS, NULL},
    {"model_cores", modelCores, METH_VARARGS, NULL},
    {"write", writeAll, METH_VARARGS | METH_STATIC, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, createExplanation}, {Py_tp_dealloc, destroyExplanation}, {Py_tp_methods, methods}, {0}};

PyType_Spec explanationSpec = {"fuse_mlir._native.Explanation", sizeof(Explanation), 0, Py_TPFLAGS_DEFAULT,
                               slots};
