// The types of elements, as NumPy, MLIR, DLPack and the buffer protocol write them.
#include "runtime.h"

#include <string.h>

/// Debian's DLPack header predates these type codes. Those of the 8-bit floats follow each other.
enum { DLPACK_BOOL = 6, DLPACK_FLOAT8 = 7 };

static const Element ELEMENTS[] = {
    {"float32", "f32", {kDLFloat, 32, 1}, "f"},
    {"int64", "i64", {kDLInt, 64, 1}, "l"},
    {"int32", "i32", {kDLInt, 32, 1}, "i"},
    {"int16", "i16", {kDLInt, 16, 1}, "h"},
    {"int8", "i8", {kDLInt, 8, 1}, "b"},
    {"uint64", "ui64", {kDLUInt, 64, 1}, "L"},
    {"uint32", "ui32", {kDLUInt, 32, 1}, "I"},
    {"uint16", "ui16", {kDLUInt, 16, 1}, "H"},
    {"uint8", "ui8", {kDLUInt, 8, 1}, "B"},
    {"bool", "i1", {DLPACK_BOOL, 8, 1}, "?"},
    {"float64", "f64", {kDLFloat, 64, 1}, "d"},
    {"float16", "f16", {kDLFloat, 16, 1}, "e"},
    {"bfloat16", "bf16", {kDLBfloat, 16, 1}, NULL},
    {"complex64", "complex<f32>", {kDLComplex, 64, 1}, "Zf"},
    {"complex128", "complex<f64>", {kDLComplex, 128, 1}, "Zd"},
    {"float8_e3m4", "f8E3M4", {DLPACK_FLOAT8, 8, 1}, NULL},
    {"float8_e4m3", "f8E4M3", {DLPACK_FLOAT8 + 1, 8, 1}, NULL},
    {"float8_e4m3b11fnuz", "f8E4M3B11FNUZ", {DLPACK_FLOAT8 + 2, 8, 1}, NULL},
    {"float8_e4m3fn", "f8E4M3FN", {DLPACK_FLOAT8 + 3, 8, 1}, NULL},
    {"float8_e4m3fnuz", "f8E4M3FNUZ", {DLPACK_FLOAT8 + 4, 8, 1}, NULL},
    {"float8_e5m2", "f8E5M2", {DLPACK_FLOAT8 + 5, 8, 1}, NULL},
    {"float8_e5m2fnuz", "f8E5M2FNUZ", {DLPACK_FLOAT8 + 6, 8, 1}, NULL},
    {"float8_e8m0fnu", "f8E8M0FNU", {DLPACK_FLOAT8 + 7, 8, 1}, NULL},
    {0},
};

const Element *elementOfType(DLDataType type) {
  for (const Element *element = ELEMENTS; element->name; element++)
    if (element->type.code == type.code && element->type.bits == type.bits && type.lanes == 1) return element;
  return NULL;
}

const Element *elementNamed(const char *name) {
  for (const Element *element = ELEMENTS; element->name; element++)
    if (strcmp(element->name, name) == 0 || strcmp(element->mlirName, name) == 0) return element;
  return NULL;
}

const Element *elementOfFormat(const char *format, Py_ssize_t bytes, bool *isSwapped) {
  *isSwapped = *format == '>' || *format == '!';
  format += strspn(format, "@=^<>!");
  // The width of an integer's letter depends on what stands before it.
  if (strlen(format) == 1 && strchr("bhilqnBHILQN", *format))
    return elementOfType((DLDataType){*format >= 'a' ? kDLInt : kDLUInt, (uint8_t)(8 * bytes), 1});
  for (const Element *element = ELEMENTS; element->name; element++)
    if (element->format && strcmp(element->format, format) == 0) return element;
  return NULL;
}
