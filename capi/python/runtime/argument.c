// Finds the memory of an argument: a Python number, a buffer such as NumPy's, or a DLPack array.
#include "capi/python/versioned.h"
#include "runtime.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/// Raises an error that names the argument. One that is already raised becomes its cause.
static bool refuse(const Port *port, PyObject *exception, const char *format, ...) {
  PyObject *type, *cause, *traceback;
  PyErr_Fetch(&type, &cause, &traceback);
  if (type) PyErr_NormalizeException(&type, &cause, &traceback);
  va_list arguments;
  va_start(arguments, format);
  PyObject *problem = PyUnicode_FromFormatV(format, arguments);
  va_end(arguments);
  if (problem && cause) PyErr_Format(exception, "argument '%s' %U: %S", port->name, problem, cause);
  else if (problem) PyErr_Format(exception, "argument '%s' %U", port->name, problem);
  Py_XDECREF(problem);
  Py_XDECREF(type);
  Py_XDECREF(cause);
  Py_XDECREF(traceback);
  return false;
}

static bool isInteger(const Element *element) {
  return element->type.code == kDLInt || element->type.code == kDLUInt;
}

static int rankOf(const Port *port) { return port->type->sizes.count - isComplex(port->element); }

static bool checkKind(const Port *port, const Element *element, const char *name, int rank, bool isWritable) {
  if (element != port->element &&
      !(element && port->isSignless && isInteger(element) && element->type.bits == port->element->type.bits))
    return refuse(port, PyExc_TypeError, "is %s, but must be %s", element ? element->name : name,
                  port->element->name);
  if (rank != rankOf(port))
    return refuse(port, PyExc_ValueError, "has rank %d, but must have rank %d", rank, rankOf(port));
  return isWritable || !port->isWritten ||
         refuse(port, PyExc_ValueError, "is changed by the program, so it must be a writable array");
}

// Numbers. Both targets are little-endian, so a narrow value is the first bytes of a wide one.

static bool readInteger(const Port *port, PyObject *object, int64_t *number) {
  int bits = port->element->type.bits, overflow;
  bool isSigned = port->element->type.code == kDLInt, isUnsigned = !isSigned || port->isSignless;
  *number = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow > 0 && isUnsigned && bits == 64) {
    *number = (int64_t)PyLong_AsUnsignedLongLong(object);
    return !PyErr_Occurred();
  }
  if (overflow) return false;
  return *number < 0 ? isSigned && *number >> (bits - 1) == -1 : *number >> (bits - 1) <= isUnsigned;
}

static bool readNumber(const Port *port, PyObject *object, Argument *argument) {
  const Element *element = port->element;
  bool isReal = element->type.code == kDLFloat && element->type.bits >= 32;
  bool fits = isReal || (isInteger(element) ? PyLong_Check(object)
                                            : PyBool_Check(object) && port->type->dtype == FUSE_BOOL);
  if (!fits || rankOf(port))
    return refuse(port, PyExc_TypeError, "is %R, but must be an array of %s", object, element->name);
  if (!checkKind(port, element, NULL, 0, false)) return false;
  argument->given = (Strided){(char *)&argument->number, .width = element->type.bits / 8};
  if (isReal) {
    double wide = PyFloat_AsDouble(object);
    float narrow = (float)wide;
    memcpy(&argument->number, element->type.bits == 64 ? (void *)&wide : &narrow,
           (size_t)argument->given.width);
    fits = !PyErr_Occurred();
  } else if (isInteger(element)) fits = readInteger(port, object, &argument->number);
  else argument->number = object == Py_True;
  if (fits) return true;
  PyErr_Clear();
  return refuse(port, PyExc_OverflowError, "is out of the range of %s", element->name);
}

// Buffers.

/// NumPy has no format for `ml_dtypes`' elements, but lends the memory if none is asked for.
static bool lendsBuffer(PyObject *object, Py_buffer *buffer) {
  if (!PyObject_CheckBuffer(object)) return false;
  if (PyObject_GetBuffer(object, buffer, PyBUF_RECORDS_RO) == 0) return true;
  PyErr_Clear();
  if (PyObject_GetBuffer(object, buffer, PyBUF_STRIDED_RO) == 0) return true;
  PyErr_Clear();
  buffer->obj = NULL;
  return false;
}

static bool readBuffer(const Port *port, PyObject *object, Argument *argument) {
  const Py_buffer *buffer = &argument->buffer;
  bool isSwapped = false;
  const Element *element =
      buffer->format ? elementOfFormat(buffer->format, buffer->itemsize, &isSwapped) : NULL;
  PyObject *dtype = element ? NULL : PyObject_GetAttrString(object, "dtype"),
           *text = dtype ? PyObject_Str(dtype) : NULL;
  const char *name = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
  if (!element) PyErr_Clear();
  if (name && (element = elementNamed(name)) && element->type.bits != 8 * buffer->itemsize) element = NULL;
  bool fits = checkKind(port, element, name ? name : "of an unknown dtype", buffer->ndim, !buffer->readonly);
  Py_XDECREF(text);
  Py_XDECREF(dtype);
  if (!fits) return false;
  argument->given = stridedOf(
      &(DLTensor){buffer->buf, .ndim = buffer->ndim, .dtype = port->element->type, .shape = buffer->shape});
  argument->given.isSwapped = isSwapped;
  for (int dim = 0; buffer->strides && dim < buffer->ndim; dim++)
    argument->given.byteStrides[dim] = buffer->strides[dim];
  return true;
}

// DLPack.

/// Producers from before DLPack 1 take no version.
static PyObject *askForCapsule(PyObject *method) {
  PyObject *none = PyTuple_New(0),
           *keywords = none ? Py_BuildValue("{s(ii)}", "max_version", DLPACK_MAJOR, 0) : NULL;
  PyObject *capsule = keywords ? PyObject_Call(method, none, keywords) : NULL;
  Py_XDECREF(keywords);
  Py_XDECREF(none);
  if (capsule || !PyErr_ExceptionMatches(PyExc_TypeError)) return capsule;
  PyErr_Clear();
  return PyObject_CallNoArgs(method);
}

/// PyTorch negates some views only as it reads them, and its `__dlpack__` drops their sign.
static bool isLazilyNegated(PyObject *object) {
  PyObject *answer = PyObject_CallMethod(object, "is_neg", NULL);
  PyErr_Clear();
  Py_XDECREF(answer);
  return answer == Py_True;
}

/// The capsule is not renamed, so it releases the tensor when it goes.
static bool readDLPack(const Port *port, PyObject *object, Argument *argument) {
  PyObject *method = PyObject_GetAttrString(object, "__dlpack__");
  if (!method) {
    PyErr_Clear();
    return refuse(port, PyExc_TypeError, "is of %R, but must be a NumPy or DLPack array", Py_TYPE(object));
  }
  PyObject *capsule = argument->capsule = askForCapsule(method);
  Py_DECREF(method);
  if (!capsule)
    return PyErr_ExceptionMatches(PyExc_Exception) && refuse(port, PyExc_BufferError, "cannot be read");
  const DLTensor *tensor = NULL;
  // An unversioned tensor cannot say that it is read-only, so NumPy too takes it that it is.
  bool isWritable = false;
  if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    const VersionedTensor *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (versioned->version.major == DLPACK_MAJOR) tensor = &versioned->tensor;
    isWritable = tensor && !(versioned->flags & (DLPACK_READ_ONLY | DLPACK_IS_COPIED));
  } else if (PyCapsule_IsValid(capsule, "dltensor")) {
    tensor = &((DLManagedTensor *)PyCapsule_GetPointer(capsule, "dltensor"))->dl_tensor;
  }
  if (isLazilyNegated(object))
    return refuse(port, PyExc_BufferError, "is negated lazily; pass its resolve_neg()");
  if (!tensor) return refuse(port, PyExc_BufferError, "gave no tensor of DLPack 1 or earlier");
  DLDeviceType device = tensor->device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost)
    return refuse(port, PyExc_ValueError, "is not on the CPU");
  if (!checkKind(port, elementOfType(tensor->dtype), "of an unknown dtype", tensor->ndim, isWritable))
    return false;
  argument->given = stridedOf(tensor);
  return true;
}

bool readArgument(const Port *port, PyObject *object, Argument *argument) {
  bool isRead = PyLong_Check(object) || PyFloat_Check(object) ? readNumber(port, object, argument)
                : lendsBuffer(object, &argument->buffer)      ? readBuffer(port, object, argument)
                                                              : readDLPack(port, object, argument);
  Strided *given = &argument->given;
  if (isRead && isComplex(port->element)) {
    given->sizes[given->rank] = 2;
    given->byteStrides[given->rank++] = given->width /= 2;
  }
  return isRead;
}

void releaseArgument(Argument *argument) {
  if (argument->buffer.obj) PyBuffer_Release(&argument->buffer);
  Py_XDECREF(argument->capsule);
  free(argument->copy);
}
