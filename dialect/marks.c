#include "dialect/marks.h"

static const char *const MARKS[] = {STRICT_ATTRIBUTE, GROUP_ATTRIBUTE, UNSUPPORTED_ATTRIBUTE};

MlirAttribute strictTag(const Builder *b, int64_t id, MlirLocation origin, bool checked) {
  return dictionaryAttribute(
      b, FIELDS({"id", integerAttribute(b, id)}, {"at", mlirLocationGetAttribute(origin)},
                {"unchecked", checked ? (MlirAttribute){0} : mlirUnitAttrGet(b->context)}));
}

void addStrictTags(Arena *arena, MlirOperation op, MlirAttribute tags) {
  MlirAttribute own = attributeOf(op, STRICT_ATTRIBUTE);
  AttributeList united = {0};
  for (int i = 0; i < elementCount(tags); i++) {
    bool isNew = true;
    for (int j = 0; j < elementCount(own); j++) isNew &= elementAt(own, j).ptr != elementAt(tags, i).ptr;
    if (isNew) PUSH(arena, united, elementAt(tags, i));
  }
  if (!united.count) return;
  for (int j = 0; j < elementCount(own); j++) PUSH(arena, united, elementAt(own, j));
  setAttribute(op, STRICT_ATTRIBUTE,
               mlirArrayAttrGet(mlirOperationGetContext(op), united.count, united.items));
}

MlirAttribute outermostRegion(MlirOperation op) {
  MlirAttribute tags = attributeOf(op, STRICT_ATTRIBUTE);
  return elementCount(tags) ? elementAt(tags, 0) : (MlirAttribute){0};
}

void inheritMarks(MlirOperation op, MlirOperation node) {
  for (int i = 0; i < LENGTH(MARKS); i++)
    if (attributeOf(node, MARKS[i]).ptr) setAttribute(op, MARKS[i], attributeOf(node, MARKS[i]));
}

void removeMarks(MlirOperation op) {
  for (int i = 0; i < LENGTH(MARKS); i++) setAttribute(op, MARKS[i], (MlirAttribute){0});
}
