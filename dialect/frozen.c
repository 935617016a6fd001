#include "dialect/frozen.h"

bool isFrozenArgument(MlirOperation function, int position) {
  MlirAttribute all = attributeOf(function, ARGUMENT_ATTRIBUTES);
  return position < elementCount(all) && fieldOf(elementAt(all, position), FROZEN_ATTRIBUTE).ptr;
}

Positions frozenArguments(Arena *arena, MlirOperation function) {
  Positions positions = {0};
  for (int i = 0; i < argumentCount(blockOf(function, 0)); i++)
    if (isFrozenArgument(function, i)) PUSH(arena, positions, i);
  return positions;
}

void freezeArguments(const Builder *b, MlirOperation function, Positions positions) {
  int count = argumentCount(blockOf(function, 0));
  if (!positions.count) return;
  AttributeList all = {NEW(b->arena, MlirAttribute, count), count, count};
  EACH(attributes, all) *attributes = dictionaryAttribute(b, (Fields){0});
  EACH(position, positions)
    all.items[*position] = dictionaryAttribute(b, FIELDS({FROZEN_ATTRIBUTE, mlirUnitAttrGet(b->context)}));
  setAttribute(function, ARGUMENT_ATTRIBUTES, arrayAttribute(b, all));
}
