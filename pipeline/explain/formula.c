// Writes a line for each tensor of a kernel that deserves a name. Views and short pointwise ops that are
// read once are written out where they are read.
#include "pipeline/explain/formula.h"

#include "dialect/origins.h"
#include "pipeline/linalg/ordered.h"

#include <string.h>

/// The most scalar ops, counted through what is written out in it, that a tensor without a name has.
enum { MAX_INLINED_OPS = 10, MAX_REPEATED_OPS = 3 };

static const Structured *readable(Formulas *f, MlirOperation op) {
  const Structured *s = op.ptr ? structuredOf(&f->r->analysis, op) : NULL;
  return s && !s->unsupported ? s : NULL;
}

static bool isReadableOrdered(Formulas *f, MlirOperation op) {
  return isOrdered(op) && shapeOf(&f->r->analysis, orderedValues(op));
}

const char *tensorName(Formulas *f, MlirValue tensor) {
  const char *name = tableGet(&f->names, tensor.ptr);
  return name ? name : opIs(definerOf(tensor), "tensor.empty") ? "empty" : "...";
}

static Iteration iterationAt(Formulas *f, MlirValue tensor, const Expr *index, int depth) {
  Iteration it = {f, readable(f, definerOf(tensor)), {0}, {.arena = f->r->arena}, depth};
  for (int loop = 0; loop < MAX_NEST_LOOPS; loop++) it.byLoop[loop] = exprConstant(f->r->report->pool, 0);
  loopsAtResult(it.s, (int)mlirOpResultGetResultNumber(tensor), index, it.byLoop);
  return it;
}

static MlirValue yieldedFor(MlirValue tensor) {
  return operandAt(terminatorOf(definerOf(tensor), 0), (int)mlirOpResultGetResultNumber(tensor));
}

static bool isHidden(const Formulas *f, MlirValue tensor, int dim) {
  return (uintptr_t)tableGet(&f->hidden, tensor.ptr) >> dim & 1;
}

static const char *indexed(Formulas *f, MlirValue tensor, int rank, const Expr *index) {
  Expr shown[MAX_RANK];
  int count = 0;
  for (int dim = 0; dim < rank; dim++)
    if (!isHidden(f, tensor, dim)) shown[count++] = index[dim];
  return arenaFormat(f->r->arena, "%s%s", tensorName(f, tensor),
                     count ? sizesString(f->r->arena, count, shown) : "");
}

Phrase elementPhrase(Iteration *it, MlirValue tensor, int rank, const Expr *index) {
  Expr here[MAX_RANK];
  for (int i = 0; i < rank; i++) here[i] = indexHere(it, index[i]);
  if (tableGet(&it->f->names, tensor.ptr) || !readable(it->f, definerOf(tensor)))
    return (Phrase){indexed(it->f, tensor, rank, here), BINDS_ATOM};
  Iteration inner = iterationAt(it->f, tensor, here, it->depth);
  return scalarPhrase(&inner, yieldedFor(tensor));
}

static const char *reductionName(const char *combiner) {
  static const char *const NAMES[][2] = {
      {"+", "sum"}, {"*", "prod"}, {"|", "any"}, {"&", "all"}, {"^", "xor"}};
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (strcmp(functionName(combiner), NAMES[i][0]) == 0) return NAMES[i][1];
  return functionName(combiner);
}

/// Whether a reduction's start changes nothing, and so goes without saying.
static bool isIdentity(const char *reduction, const char *start) {
  static const char *const IDENTITIES[][2] = {{"sum", "0"},
                                              {"prod", "1"},
                                              {"any", "False"},
                                              {"all", "True"},
                                              {"max", "-inf"},
                                              {"max", "-2147483648"},
                                              {"max", "-9223372036854775808"},
                                              {"min", "inf"},
                                              {"min", "2147483647"},
                                              {"min", "9223372036854775807"}};
  for (int i = 0; i < LENGTH(IDENTITIES); i++)
    if (strcmp(reduction, IDENTITIES[i][0]) == 0 && strcmp(start, IDENTITIES[i][1]) == 0) return true;
  return false;
}

static Phrase reductionPhrase(Iteration *it, int result, int rank) {
  Arena *arena = it->f->r->arena;
  const Structured *s = it->s;
  Text loops = {.arena = arena};
  EACH_LOOP(loop, s->reduced) {
    it->byLoop[loop] = exprLoop(rank++, s->extents[loop]);
    textFormat(&loops, "%s%s < %s", loops.length ? ", " : "", exprString(it->byLoop[loop]),
               exprString(s->extents[loop]));
  }
  MlirValue element;
  MlirOperation combiner = combinerOf(s, result, &element);
  const Access *destination = &s->operands[s->inputCount + result];
  const char *name = reductionName(opName(combiner));
  Phrase start = elementPhrase(it, destination->tensor, destination->rank, destination->index);
  Phrase all = {arenaFormat(arena, "%s(%s for %s)", name, scalarPhrase(it, element).text, textString(&loops)),
                BINDS_ATOM};
  return isIdentity(name, start.text) ? all : combinedPhrase(arena, combiner, start, all);
}

static const char *structuredLine(Formulas *f, MlirValue tensor) {
  const Shape *shape = shapeOf(&f->r->analysis, tensor);
  Expr index[MAX_RANK];
  int loops = 0;
  for (int i = 0; i < shape->rank; i++)
    index[i] = exprLoop(isHidden(f, tensor, i) ? 0 : loops++, shape->sizes[i]);
  Iteration it = iterationAt(f, tensor, index, 0);
  Phrase value = it.s->reduced ? reductionPhrase(&it, (int)mlirOpResultGetResultNumber(tensor), loops)
                               : scalarPhrase(&it, yieldedFor(tensor));
  return arenaFormat(f->r->arena, "%s = %s", indexed(f, tensor, shape->rank, index), value.text);
}

/// `t[p[i0]] += x[i0] for i0 < n` for a scatter, and `t[i0] = sum(x[i1] for i1 <= i0)` for a scan.
static const char *orderedLine(Formulas *f, MlirValue tensor) {
  Arena *arena = f->r->arena;
  MlirOperation op = definerOf(tensor);
  const Shape *shape = shapeOf(&f->r->analysis, orderedValues(op));
  const char *name = tensorName(f, tensor), *combiner = stringOf(attributeOf(op, "combiner"));
  Iteration it = {.f = f, .phrases = {.arena = arena}};
  Text loops = {.arena = arena}, positions = {.arena = arena};
  Expr index[MAX_RANK];
  for (int i = 0; i < shape->rank; i++) {
    it.byLoop[i] = index[i] = exprLoop(i, shape->sizes[i]);
    if (index[i]->loops)
      textFormat(&loops, "%s i%d < %s", loops.length ? "," : " for", i, exprString(shape->sizes[i]));
  }
  if (opIs(op, "fuse.scan")) {
    int dim = (int)integerOf(attributeOf(op, "dim"));
    it.byLoop[dim] = exprLoop(shape->rank, shape->sizes[dim]);
    return arenaFormat(arena, "%s = %s(%s for i%d <= i%d)", indexed(f, tensor, shape->rank, index),
                       reductionName(combiner),
                       elementPhrase(&it, orderedValues(op), shape->rank, index).text, shape->rank, dim);
  }
  for (int i = 2; i < operandCount(op); i++)
    textFormat(&positions, "%s%s", i > 2 ? ", " : "",
               elementPhrase(&it, operandAt(op, i), shape->rank, index).text);
  const char *start = tensorName(f, operandAt(op, 0));
  return arenaFormat(arena, "%s%s[%s] %s= %s%s",
                     start == name ? "" : arenaFormat(arena, "%s = %s, then ", name, start), name,
                     textString(&positions), combiner ? functionName(combiner) : "",
                     elementPhrase(&it, orderedValues(op), shape->rank, index).text, textString(&loops));
}

/// For an op that has no formula: its name, and all that it uses.
static const char *opaqueLine(Formulas *f, MlirValue tensor) {
  MlirOperation op = definerOf(tensor);
  Iteration outside = {.f = f, .phrases = {.arena = f->r->arena}};
  ValueList used = valuesUsedBy(f->r->arena, op);
  Text operands = {.arena = f->r->arena};
  EACH(value, used) {
    if (opIs(definerOf(*value), "tensor.empty")) continue;
    const char *text = isTensor(*value) ? tensorName(f, *value) : scalarPhrase(&outside, *value).text;
    textFormat(&operands, "%s%s", operands.length ? ", " : "", text);
  }
  const char *part =
      resultCount(op) > 1 ? arenaFormat(f->r->arena, "[%d]", (int)mlirOpResultGetResultNumber(tensor)) : "";
  return arenaFormat(f->r->arena, "%s = %s(%s)%s", tensorName(f, tensor), opName(op), textString(&operands),
                     part);
}

static const char *lineFor(Formulas *f, MlirValue tensor) {
  Text line = {.arena = f->r->arena};
  f->asides.count = f->asideCount = 0;
  MlirOperation op = definerOf(tensor);
  textFormat(&line, "%s",
             (readable(f, op)            ? structuredLine
              : isReadableOrdered(f, op) ? orderedLine
                                         : opaqueLine)(f, tensor));
  for (int i = 0; i < f->asides.count; i++)
    textFormat(&line, "%s%s", i ? ", " : " with ", f->asides.items[i]);
  return textString(&line);
}

/// How many places read the tensor by an index that is an expression; negative if any other does.
static int plainReads(Formulas *f, MlirValue tensor) {
  int count = 0;
  for (MlirOpOperand use = mlirValueGetFirstUse(tensor); use.ptr;
       use = mlirOpOperandGetNextUse(use), count++) {
    MlirOperation user = mlirOpOperandGetOwner(use), owner = user;
    while (!opIs(mlirOperationGetParentOperation(owner), "fuse.kernel"))
      owner = mlirOperationGetParentOperation(owner);
    bool isDestination = opIs(owner, "fuse.insert") && mlirOpOperandGetOperandNumber(use) == 0;
    if (isDestination || (!readable(f, owner) && !isReadableOrdered(f, owner))) return -1;
    for (int i = 1; opIs(user, "tensor.extract") && i < operandCount(user); i++)
      if (indexOf(&f->r->analysis, operandAt(user, i))->hasOpaque) return -1;
  }
  return count;
}

static void nameTensors(Formulas *f, MlirBlock body) {
  Table sizes = {.arena = f->r->arena};
  EACH_OP(op, body) {
    const Structured *s = readable(f, op);
    uintptr_t size = 1;
    if (s) {
      EACH(read, s->reads) size += (uintptr_t)tableGet(&sizes, read->tensor.ptr);
      EACH_OP(inner, blockOf(op, 0))
        size += resultCount(inner) && !constantOf(resultAt(inner, 0)).ptr && !opIs(inner, "tensor.extract") &&
                !mlirTypeIsAIndex(typeOf(resultAt(inner, 0)));
    }
    for (int i = 0; i < resultCount(op) && !opIs(op, "tensor.empty"); i++) {
      MlirValue tensor = resultAt(op, i);
      if (!isTensor(tensor) || tableGet(&f->names, tensor.ptr)) continue;
      int reads = s && !s->reduced ? plainReads(f, tensor) : -1;
      uintptr_t most = reads < 0 ? 0 : reads <= 1 ? MAX_INLINED_OPS : s->cost == 0 ? MAX_REPEATED_OPS : 0;
      if (size <= most) tableSet(&sizes, tensor.ptr, (const void *)size);
      else tableSet(&f->names, tensor.ptr, arenaFormat(f->r->arena, "t%d", f->tensorCount++));
    }
  }
}

/// The ops of the kernel that `output` is made of, as keys.
static Table ancestorsOf(Arena *arena, OpList ops, MlirValue output) {
  Table ancestors = {.arena = arena};
  if (definerOf(output).ptr) tableSet(&ancestors, definerOf(output).ptr, ops.items);
  for (int i = ops.count - 1; i >= 0; i--) {
    if (!tableGet(&ancestors, ops.items[i].ptr)) continue;
    ValueList used = valuesUsedBy(arena, ops.items[i]);
    EACH(value, used)
      if (definerOf(*value).ptr) tableSet(&ancestors, definerOf(*value).ptr, ops.items);
  }
  return ancestors;
}

static void describeOutput(Formulas *f, OpList ops, MlirValue output, Traffic *write, Table *written) {
  ReportBuffer *buffer = write->buffer;
  Arena *arena = f->r->arena;
  Table ancestors = ancestorsOf(arena, ops, output);
  OriginSet origins = originSetIn(arena);
  EACH(known, buffer->origins) originSetAdd(&origins, (*known)->location);
  EACH(op, ops) {
    bool makesTensor = resultCount(*op) && isTensor(resultAt(*op, 0)) && !opIs(*op, "tensor.empty");
    if (!makesTensor || !tableGet(&ancestors, op->ptr)) continue;
    originSetAdd(&origins, locationOf(*op));
    for (int i = 0; i < resultCount(*op); i++) {
      MlirValue tensor = resultAt(*op, i);
      if (tensor.ptr != output.ptr && (!tableGet(&f->names, tensor.ptr) || tableGet(written, tensor.ptr)))
        continue;
      tableSet(written, tensor.ptr, tensor.ptr);
      PUSH(arena, write->formula, lineFor(f, tensor));
    }
  }
  if (!definerOf(output).ptr || tensorName(f, output) != buffer->name)
    PUSH(arena, write->formula, arenaFormat(arena, "%s = %s", buffer->name, tensorName(f, output)));
  if (!definerOf(output).ptr) originSetAdd(&origins, locationOf(ops.items[ops.count - 1]));
  buffer->origins = sourcesOf(f->r, originSetLocation(&origins, mlirValueGetContext(output)));
}

void describeOutputs(Reading *r, MlirOperation kernel, ReportStep *step) {
  Formulas f = {.r = r, .names = {.arena = r->arena}, .hidden = {.arena = r->arena}};
  Table written = {.arena = r->arena};
  MlirBlock body = blockOf(kernel, 0);
  MlirOperation yield = mlirBlockGetTerminator(body);
  int inputs = argumentCount(body);
  for (int i = 0; i < operandCount(kernel); i++) {
    MlirValue inside = i < inputs ? argumentAt(body, i) : operandAt(yield, i - inputs);
    if (tableGet(&f.names, inside.ptr) || (i < inputs && sizeOf(&r->analysis, inside))) continue;
    const ReportBuffer *buffer = bufferFor(r, operandAt(kernel, i));
    tableSet(&f.names, inside.ptr, buffer->name);
    tableSet(&f.hidden, inside.ptr, (const void *)(uintptr_t)buffer->hidden);
    tableSet(&written, inside.ptr, inside.ptr);
  }
  nameTensors(&f, body);
  OpList ops = opsOf(r->arena, body);
  // In the order of their ops, so that a value is defined before it is used.
  EACH(op, ops)
    for (int i = 0; i < operandCount(yield); i++) {
      MlirOperation definer = definerOf(operandAt(yield, i));
      if ((definer.ptr ? definer.ptr : yield.ptr) == op->ptr)
        describeOutput(&f, ops, operandAt(yield, i), &step->writes.items[i], &written);
    }
}
