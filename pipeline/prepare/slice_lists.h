// The lists of offsets, sizes and strides that ops keep half in an attribute and half among their operands.
#pragma once

#include "dialect/builder.h"

typedef struct {
  LIST(int64_t) constants; ///< With the mark of a dynamic size for each of the values.
  ValueList values;
} MixedList;

void addConstant(Arena *arena, MixedList *list, int64_t constant);
void addValue(Arena *arena, MixedList *list, MlirValue value);
/// Those of a tensor.
MixedList sizesOfTensor(Builder *b, MlirValue tensor);
MlirAttribute constantsOf(const Builder *b, const MixedList *list);
/// The items of the list in the attribute `name`, as values. The operands from `*next` on are taken.
ValueList valuesOfList(Builder *b, MlirOperation op, const char *name, int *next);

/// `tensor.extract_slice` if `part` is null, and otherwise `tensor.insert_slice`; with strides of 1.
MlirValue buildSlice(Builder *b, MlirType type, MlirValue part, MlirValue whole, MixedList offsets,
                     MixedList sizes);
/// The same with the lists of `like`, whose operands for them start at `first`.
MlirValue buildSliceLike(Builder *b, MlirType type, MlirValue part, MlirValue whole, MlirOperation like,
                         int first);
