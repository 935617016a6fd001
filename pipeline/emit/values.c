// Places terms and indices in scopes, and emits each once.
#include "jit/runtime/abi.h"
#include "pipeline/emit/emit.h"
#include "pipeline/linalg/index.h"

#include <string.h>

Builder beginKernelFunction(const Builder *outer) {
  MlirType pointer = pointerType(outer), counter = integerType(outer, 64);
  return builderInNewBlock(outer, 4, (MlirType[]){pointer, pointer, counter, counter});
}

static MlirValue loadSymbol(Builder *b, MlirValue arguments, SizeOperands *operands, Expr symbol) {
  int position = 0;
  // By text, since each version of a kernel has a pool of its own.
  while (position < operands->symbols.count &&
         strcmp(exprString(operands->symbols.items[position]), exprString(symbol)) != 0)
    position++;
  if (position == operands->symbols.count) PUSH(b->arena, operands->symbols, symbol);
  return loadWord(b, arguments, 1 + operands->first + position, integerType(b, 64));
}

typedef struct {
  Builder *b;
  MlirValue arguments;
  SizeOperands *operands;
} SizeLoader;

static MlirValue loadPart(Expr size, void *data) {
  const SizeLoader *loader = data;
  if (size->kind == EXPR_SYMBOL) return loadSymbol(loader->b, loader->arguments, loader->operands, size);
  return buildExpr(loader->b, integerType(loader->b, 64), size, loadPart, data);
}

MlirValue loadSize(Builder *b, MlirValue arguments, SizeOperands *operands, Expr size) {
  return loadPart(size, &(SizeLoader){b, arguments, operands});
}

MlirValue frameOf(Emitter *e) {
  Builder *b = &e->root->b;
  return loadWord(b, argumentAt(b->block, PARAMETER_ARGUMENTS), 0, pointerType(b));
}

Scope *openScope(Scope *parent, Builder b) {
  Scope *scope = COPY(b.arena, parent, 1);
  scope->parent = parent;
  scope->b = b;
  scope->binds = 0;
  scope->values = scope->splats = scope->scalarIndices = scope->vectorIndices[0] = scope->vectorIndices[1] =
      (Table){.arena = b.arena};
  return scope;
}

Scope *scopeFor(Scope *scope, LoopSet loops) {
  while (scope->parent && !(scope->binds & loops)) scope = scope->parent;
  return scope;
}

static MlirValue remember(Table *table, const void *key, MlirValue value) {
  tableSet(table, key, value.ptr);
  return value;
}

static MlirValue scalarOperand(Expr operand, void *scope) { return scalarIndex(scope, operand); }

/// The part of a sum that outer scopes can compute, if there is such a part and another.
static Expr outerPart(const Scope *scope, Expr sum) {
  Expr outer = exprConstant(sum->pool, 0);
  for (int i = 0; sum->kind == EXPR_SUM && i < sum->count; i++)
    if (!(sum->operands[i]->loops & scope->binds))
      outer = exprAdd(outer, exprScale(sum->operands[i], sum->factors[i]));
  return scope->parent && !exprIs(outer, 0) ? outer : NULL;
}

MlirValue scalarIndex(Scope *scope, Expr index) {
  if (index->kind == EXPR_LOOP) return scope->counters[index->value];
  if (index->kind == EXPR_OPAQUE) return valueOf(scope, index->source);
  scope = scopeFor(scope, index->loops);
  MlirValue value = {tableGet(&scope->scalarIndices, index)};
  if (value.ptr) return value;
  Builder *b = &scope->b;
  Expr outer = outerPart(scope, index);
  // The constant comes last, where it folds into an address.
  Expr last = index->kind == EXPR_SUM && index->value ? exprConstant(index->pool, index->value) : outer;
  if (index->kind == EXPR_SYMBOL) {
    value = loadSymbol(b, argumentAt(b->block, PARAMETER_ARGUMENTS), scope->emitter->sizes, index);
  } else if (last) {
    MlirValue rest = scalarIndex(scope, exprSubtract(index, last));
    value = buildBinary(b, "arith.addi", rest, scalarIndex(scope, last));
  } else {
    value = buildExpr(b, integerType(b, 64), index, scalarOperand, scope);
  }
  return remember(&scope->scalarIndices, index, value);
}

static bool fitsInt32(Expr e) {
  if (e->low < INT32_MIN / 2 || e->high > INT32_MAX / 2) return false;
  for (int i = 0; e->kind != EXPR_LOOP && i < e->count; i++)
    if (!fitsInt32(e->operands[i])) return false;
  return true;
}

typedef struct {
  Scope *scope;
  bool isWide;
} LaneIndex;

static MlirValue indexLanes(Expr index, void *data) {
  const LaneIndex *lanes = data;
  Scope *user = lanes->scope, *scope = scopeFor(user, index->loops | bitOf(user->vector));
  if (index->kind == EXPR_OPAQUE && lanes->isWide) return vectorOf(user, index->source);
  MlirValue value = {tableGet(&scope->vectorIndices[lanes->isWide], index)};
  if (value.ptr) return value;
  Builder *b = &scope->b;
  MlirType element = integerType(b, lanes->isWide ? 64 : 32);
  bool isCounter = index->kind == EXPR_LOOP && index->value == scope->vector->value;
  if (isCounter || !variesAcrossLanes(scope, index->loops)) {
    value = scalarIndex(scope, index);
    value =
        splat(b, lanes->isWide ? value : buildValue(b, "arith.trunci", element, VALUES(value)), scope->width);
    if (isCounter) value = buildBinary(b, "arith.addi", value, laneNumbers(b, scope->width, element));
  } else if (index->kind == EXPR_OPAQUE) {
    value = vectorOf(user, index->source);
    return buildValue(&user->b, "arith.trunci", shapedLike(typeOf(value), element), VALUES(value));
  } else {
    value = buildExpr(b, vectorType(scope->width, element), index, indexLanes,
                      &(LaneIndex){scope, lanes->isWide});
  }
  return remember(&scope->vectorIndices[lanes->isWide], index, value);
}

MlirValue vectorIndex(Scope *scope, Expr index) {
  return indexLanes(index, &(LaneIndex){scope, !fitsInt32(index)});
}

/// Whether the low 32 bits of the value follow from those of its parts.
static bool wrapsInInt32(Expr e) {
  if (e->kind != EXPR_SUM && e->kind != EXPR_PRODUCT) return e->kind <= EXPR_OPAQUE || fitsInt32(e);
  for (int i = 0; i < e->count; i++)
    if (!wrapsInInt32(e->operands[i])) return false;
  return true;
}

MlirValue vectorOffset(Scope *scope, const Buffer *buffer, Expr offset) {
  bool isShort = buffer->length && buffer->length->high <= INT32_MAX && wrapsInInt32(offset);
  return isShort ? indexLanes(offset, &(LaneIndex){scope, false}) : vectorIndex(scope, offset);
}

/// `first + step * lane >= 0` in 32 bits, whatever the range of `first`: far from 0, only its sign matters.
static MlirValue compareLanes(Scope *scope, Expr value, int64_t step) {
  Builder *b = &scope->b;
  MlirValue first = scalarIndex(scope, value);
  first = buildBinary(b, "arith.minsi", first, buildInteger(b, typeOf(first), INT32_MAX / 2));
  first = buildBinary(b, "arith.maxsi", first, buildInteger(b, typeOf(first), INT32_MIN / 2));
  first = splat(b, buildValue(b, "arith.trunci", integerType(b, 32), VALUES(first)), scope->width);
  MlirValue lanes = laneNumbers(b, scope->width, integerType(b, 32));
  return compareIntegers(b, INT_SGE, first,
                         buildBinary(b, "arith.muli", lanes, buildInteger(b, typeOf(lanes), -step)));
}

static MlirValue emitIndexTerm(Scope *scope, Term term) {
  Expr step = term->kind == TERM_CONDITION && variesAcrossLanes(scope, term->loops)
                  ? exprStride(term->expr, scope->vector)
                  : NULL;
  if (step && !fitsInt32(term->expr) && exprIsConstant(step) && step->value >= INT16_MIN &&
      step->value <= INT16_MAX)
    return compareLanes(scope, term->expr, step->value);
  Builder *b = &scope->b;
  MlirValue index = (variesAcrossLanes(scope, term->loops) ? vectorIndex : scalarIndex)(scope, term->expr);
  if (term->kind == TERM_CONDITION)
    return compareIntegers(b, INT_SGE, index, buildInteger(b, typeOf(index), 0));
  return typeBytes(typeOf(index)) == 8
             ? index
             : buildValue(b, "arith.extsi", shapedLike(typeOf(index), term->type), VALUES(index));
}

static MlirValue emitCheck(Scope *scope, Term term) {
  Builder *b = &scope->b;
  MlirValue fails = valueOf(scope, term->operands[0]), frame = frameOf(scope->emitter);
  b->origin = term->origin;
  if (mlirTypeIsAVector(typeOf(fails))) fails = anyLane(b, bothMasks(b, fails, scope->mask));
  Builder report = builderInNewBlock(b, 0, NULL);
  MlirValue number = buildInteger(&report, integerType(b, 64), term->detail);
  callExternal(&report, scope->emitter->externals, RUNTIME_FAIL, (MlirType){0}, VALUES(frame, number));
  buildOp(&report, "scf.yield", (OpParts){0});
  buildOp(b, "scf.if", (OpParts){.operands = VALUES(fails), .regions = BLOCKS(report.block, {0})});
  return fails;
}

/// The upper 16 bits of 32, as a bf16 is cut from an f32. With AVX-512, one shuffle takes them from two
/// registers.
static MlirValue emitUpperHalves(Scope *scope, Term term) {
  Term shifted = termIs(term, "arith.trunci") && typeBytes(term->type) == 2 ? term->operands[0] : NULL;
  Builder *b = &scope->b;
  if (!shifted || !termIs(shifted, "arith.shrui") || typeBytes(shifted->type) != 4 ||
      shifted->operands[1] != termInteger(scope->emitter->terms, shifted->type, 16) ||
      !variesAcrossLanes(scope, term->loops) || !hasFeature(&scope->emitter->machine->target, "avx512bw"))
    return (MlirValue){0};
  MlirValue words = vectorOf(scope, shifted->operands[0]);
  b->origin = term->origin;
  MlirValue halves = buildValue(b, "llvm.bitcast", vectorType(2 * scope->width, term->type), VALUES(words));
  return pickLanes(b, halves, halves, scope->width, 1, 2);
}

static MlirValue emitTerm(Scope *scope, Term term) {
  MlirValue (*operandOf)(Scope *, Term) = variesAcrossLanes(scope, term->loops) ? vectorOf : valueOf;
  MlirValue x[3] = {0};
  scope->b.origin = term->origin;
  switch (term->kind) {
  case TERM_CONSTANT: return buildConstant(&scope->b, term->type, term->constant);
  case TERM_INDEX:
  case TERM_CONDITION: return emitIndexTerm(scope, term);
  case TERM_LOAD: return emitLoad(scope, term);
  case TERM_CHECK: return emitCheck(scope, term);
  case TERM_AFTER: valueOf(scope, term->operands[1]); return operandOf(scope, term->operands[0]);
  case TERM_UPDATE: return operandOf(scope, term->operands[0]);
  case TERM_SCAN: return (MlirValue){0}; // Its loops have recorded it.
  case TERM_REDUCE: emitReduction(scope, term); return (MlirValue){tableGet(&scope->values, term)};
  case TERM_OP:
  case TERM_COMBINE: break;
  }
  MlirValue special = emitExtreme(scope, term);
  if (special.ptr || (special = emitUpperHalves(scope, term)).ptr) return special;
  for (int i = 0; i < term->count; i++) x[i] = operandOf(scope, term->operands[i]);
  scope->b.origin = term->origin;
  return term->kind == TERM_OP ? emitOp(scope->emitter, &scope->b, term, x)
                               : emitCombine(&scope->b, term->name, x[0], x[1]);
}

MlirValue valueOf(Scope *scope, Term term) {
  scope = scopeFor(scope, term->loops);
  MlirValue value = {tableGet(&scope->values, term)};
  if (value.ptr) return value;
  Term reload = scope->reloads ? tableGet(scope->reloads, term) : NULL;
  return remember(&scope->values, term, reload ? valueOf(scope, reload) : emitTerm(scope, term));
}

MlirValue vectorOf(Scope *scope, Term term) {
  MlirValue value = valueOf(scope, term);
  if (mlirTypeIsAVector(typeOf(value))) return value;
  Scope *home = scopeFor(scope, term->loops);
  const void *key = (const char *)term + __builtin_ctz((unsigned)scope->width);
  MlirValue known = {tableGet(&home->splats, key)};
  return known.ptr ? known : remember(&home->splats, key, splat(&home->b, value, scope->width));
}
