#include "pipeline/prepare/slice_lists.h"

static const char *const LISTS[] = {"static_offsets", "static_sizes", "static_strides"};

void addConstant(Arena *arena, MixedList *list, int64_t constant) { PUSH(arena, list->constants, constant); }

void addValue(Arena *arena, MixedList *list, MlirValue value) {
  addConstant(arena, list, mlirShapedTypeGetDynamicSize());
  PUSH(arena, list->values, value);
}

MixedList sizesOfTensor(Builder *b, MlirValue tensor) {
  MixedList sizes = {0};
  for (int i = 0; i < mlirShapedTypeGetRank(typeOf(tensor)); i++) {
    if (mlirShapedTypeIsStaticDim(typeOf(tensor), i))
      addConstant(b->arena, &sizes, mlirShapedTypeGetDimSize(typeOf(tensor), i));
    else
      addValue(b->arena, &sizes,
               buildValue(b, "tensor.dim", indexType(b), VALUES(tensor, buildInteger(b, indexType(b), i))));
  }
  return sizes;
}

MlirAttribute constantsOf(const Builder *b, const MixedList *list) {
  return mlirDenseI64ArrayGet(b->context, list->constants.count, list->constants.items);
}

ValueList valuesOfList(Builder *b, MlirOperation op, const char *name, int *next) {
  ValueList values = {0};
  MlirAttribute constants = attributeOf(op, name);
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(constants); i++) {
    int64_t constant = mlirDenseI64ArrayGetElement(constants, i);
    PUSH(b->arena, values,
         mlirShapedTypeIsDynamicSize(constant) ? operandAt(op, (*next)++)
                                               : buildInteger(b, indexType(b), constant));
  }
  return values;
}

static MlirValue buildWithLists(Builder *b, MlirType type, MlirValue part, MlirValue whole,
                                const MixedList *lists) {
  ValueList operands = {0};
  int32_t segments[] = {1, 1, lists[0].values.count, lists[1].values.count, lists[2].values.count};
  if (part.ptr) PUSH(b->arena, operands, part);
  PUSH(b->arena, operands, whole);
  Field fields[LENGTH(LISTS) + 1] = {segmentsField(b, LENGTH(segments) - !part.ptr, segments + !part.ptr)};
  for (int i = 0; i < LENGTH(LISTS); i++) {
    fields[i + 1] = (Field){LISTS[i], constantsOf(b, &lists[i])};
    EACH(value, lists[i].values) PUSH(b->arena, operands, *value);
  }
  return buildValueWith(b, part.ptr ? "tensor.insert_slice" : "tensor.extract_slice", type,
                        (Values)ALL(operands), (Fields){LENGTH(fields), fields});
}

MlirValue buildSlice(Builder *b, MlirType type, MlirValue part, MlirValue whole, MixedList offsets,
                     MixedList sizes) {
  MixedList lists[] = {offsets, sizes, {{0}, {0}}};
  for (int i = 0; i < sizes.constants.count; i++) addConstant(b->arena, &lists[2], 1);
  return buildWithLists(b, type, part, whole, lists);
}

MlirValue buildSliceLike(Builder *b, MlirType type, MlirValue part, MlirValue whole, MlirOperation like,
                         int first) {
  MixedList lists[LENGTH(LISTS)] = {0};
  for (int i = 0; i < LENGTH(LISTS); i++) {
    MlirAttribute constants = attributeOf(like, LISTS[i]);
    for (intptr_t j = 0; j < mlirDenseArrayGetNumElements(constants); j++) {
      int64_t constant = mlirDenseI64ArrayGetElement(constants, j);
      if (mlirShapedTypeIsDynamicSize(constant)) addValue(b->arena, &lists[i], operandAt(like, first++));
      else addConstant(b->arena, &lists[i], constant);
    }
  }
  return buildWithLists(b, type, part, whole, lists);
}
