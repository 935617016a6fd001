// Writes the scalar ops of a linalg body as text.
#include "pipeline/explain/formula.h"

#include <inttypes.h>
#include <string.h>

/// A value that is used twice gets a name of its own past the first length, and any value past the second.
enum { SHORT_PHRASE = 28, LONG_PHRASE = 240 };
/// Keeps the recursion shallow, whatever the body.
enum { MAX_PHRASE_DEPTH = 400 };

static const struct {
  const char *op, *text;
  Binding binds; ///< An atom is a function.
} SPELLINGS[] = {
    {"arith.addf", "+", BINDS_SUM},
    {"arith.addi", "+", BINDS_SUM},
    {"arith.subf", "-", BINDS_SUM},
    {"arith.subi", "-", BINDS_SUM},
    {"arith.mulf", "*", BINDS_PRODUCT},
    {"arith.muli", "*", BINDS_PRODUCT},
    {"arith.divf", "/", BINDS_PRODUCT},
    {"arith.divui", "//", BINDS_PRODUCT},
    {"arith.floordivsi", "//", BINDS_PRODUCT},
    {"arith.remui", "%", BINDS_PRODUCT},
    {"arith.andi", "&", BINDS_BITS},
    {"arith.ori", "|", BINDS_BITS},
    {"arith.xori", "^", BINDS_BITS},
    {"arith.shli", "<<", BINDS_BITS},
    {"arith.shrsi", ">>", BINDS_BITS},
    {"arith.shrui", ">>", BINDS_BITS},
    {"arith.maximumf", "max", BINDS_ATOM},
    {"arith.maxsi", "max", BINDS_ATOM},
    {"arith.maxui", "max", BINDS_ATOM},
    {"arith.maxnumf", "fmax", BINDS_ATOM},
    {"arith.minimumf", "min", BINDS_ATOM},
    {"arith.minsi", "min", BINDS_ATOM},
    {"arith.minui", "min", BINDS_ATOM},
    {"arith.minnumf", "fmin", BINDS_ATOM},
    {"arith.divsi", "trunc_div", BINDS_ATOM},
    {"arith.remsi", "fmod", BINDS_ATOM},
    {"arith.remf", "fmod", BINDS_ATOM},
    {"arith.select", "where", BINDS_ATOM},
    {"math.absf", "abs", BINDS_ATOM},
    {"math.absi", "abs", BINDS_ATOM},
    {"math.powf", "pow", BINDS_ATOM},
};

static int spellingOf(const char *op) {
  for (int i = 0; i < LENGTH(SPELLINGS); i++)
    if (strcmp(op, SPELLINGS[i].op) == 0) return i;
  return -1;
}

const char *functionName(const char *op) {
  if (spellingOf(op) >= 0) return SPELLINGS[spellingOf(op)].text;
  return strstr(op, "math.") == op || strstr(op, "arith.") == op ? strchr(op, '.') + 1 : op;
}

const char *boundText(Arena *arena, Phrase phrase, Binding least) {
  return phrase.binds < least ? arenaFormat(arena, "(%s)", phrase.text) : phrase.text;
}

static Phrase infix(Arena *arena, Phrase x, const char *sign, Phrase y, Binding binds) {
  bool chains = binds != BINDS_COMPARISON && binds != BINDS_BITS;
  const char *left = boundText(arena, x, chains ? binds : binds + 1);
  return (Phrase){arenaFormat(arena, "%s %s %s", left, sign, boundText(arena, y, binds + 1)), binds};
}

Phrase combinedPhrase(Arena *arena, MlirOperation op, Phrase x, Phrase y) {
  Binding binds = spellingOf(opName(op)) < 0 ? BINDS_ATOM : SPELLINGS[spellingOf(opName(op))].binds;
  MlirType type = typeOf(resultAt(op, 0));
  bool isTruth = mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 1;
  if (isTruth && opIs(op, "arith.andi")) return infix(arena, x, "and", y, BINDS_AND);
  if (isTruth && opIs(op, "arith.ori")) return infix(arena, x, "or", y, BINDS_OR);
  if (isTruth && opIs(op, "arith.xori") && strcmp(y.text, "True") == 0)
    return (Phrase){arenaFormat(arena, "not %s", boundText(arena, x, BINDS_BITS)), BINDS_AND};
  if (binds != BINDS_ATOM) return infix(arena, x, functionName(opName(op)), y, binds);
  return (Phrase){arenaFormat(arena, "%s(%s, %s)", functionName(opName(op)), x.text, y.text), BINDS_ATOM};
}

static Arena *arenaOf(const Iteration *it) { return it->f->r->arena; }

Expr indexHere(const Iteration *it, Expr index) {
  return index->loops ? exprSubstitute(index, index->loops, it->byLoop) : index;
}

static Phrase indexPhrase(Expr index) {
  Binding binds = index->kind == EXPR_SUM                                       ? BINDS_SUM
                  : index->kind == EXPR_PRODUCT || index->kind == EXPR_FLOORDIV ? BINDS_PRODUCT
                                                                                : BINDS_ATOM;
  return (Phrase){exprString(index), binds};
}

static Phrase constantPhrase(Arena *arena, MlirAttribute constant) {
  if (mlirAttributeIsABool(constant)) return (Phrase){integerOf(constant) ? "True" : "False", BINDS_ATOM};
  const char *text = "constant";
  if (mlirAttributeIsAInteger(constant)) text = arenaFormat(arena, "%" PRId64, integerOf(constant));
  if (mlirAttributeIsAFloat(constant))
    text = arenaFormat(arena, "%.7g", mlirFloatAttrGetValueDouble(constant));
  return (Phrase){text, *text == '-' ? BINDS_SIGN : BINDS_ATOM};
}

/// `low <= index <= high`, of which one side may be missing.
typedef struct {
  Expr index, low, high;
} Range;

static bool readRange(Iteration *it, MlirValue condition, Range *range) {
  Expr value;
  bool isEquality;
  if (!readComparison(&it->f->r->analysis, condition, &value, &isEquality) || isEquality) return false;
  value = indexHere(it, value);
  Expr zeros[MAX_LOOPS];
  for (int i = 0; i < MAX_LOOPS; i++) zeros[i] = exprScale(value, 0);
  Expr fixed = value->loops ? exprSubstitute(value, value->loops, zeros) : zeros[0];
  Expr varying = exprSubtract(value, fixed);
  bool falls = varying->kind == EXPR_SUM && varying->factors[0] < 0;
  *range =
      falls ? (Range){exprScale(varying, -1), NULL, fixed} : (Range){varying, exprScale(fixed, -1), NULL};
  return true;
}

typedef LIST(Range) Ranges;

/// Reads a conjunction of bounds on indices, joining the two bounds of each.
static bool readRanges(Iteration *it, MlirValue condition, Ranges *ranges, int depth) {
  MlirOperation op = definerOf(condition);
  Range range;
  if (opIs(op, "arith.andi"))
    return depth < 2 * MAX_RANK && readRanges(it, operandAt(op, 0), ranges, depth + 1) &&
           readRanges(it, operandAt(op, 1), ranges, 2 * MAX_RANK);
  if (!readRange(it, condition, &range)) return false;
  EACH(known, *ranges) {
    if (known->index != range.index || (range.low ? known->low : known->high)) continue;
    *(range.low ? &known->low : &known->high) = range.low ? range.low : range.high;
    return true;
  }
  PUSH(arenaOf(it), *ranges, range);
  return true;
}

static Phrase rangesPhrase(Arena *arena, Ranges ranges) {
  Text text = {.arena = arena};
  EACH(range, ranges) {
    if (text.length) textFormat(&text, " and ");
    if (range->low && range->high) textFormat(&text, "%s <= ", exprString(range->low));
    textFormat(&text, "%s %s %s", exprString(range->index),
               range->high ? "<=" : ">=", exprString(range->high ? range->high : range->low));
  }
  return (Phrase){textString(&text), ranges.count > 1 ? BINDS_AND : BINDS_COMPARISON};
}

static Phrase comparisonPhrase(Iteration *it, MlirOperation op) {
  static const char *const INTEGERS[] = {"==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="};
  static const char *const FLOATS[] = {"==", ">", ">=", "<", "<=", "!="};
  enum { FLOAT_ORDERED = 7, FLOAT_UNORDERED_SHIFT = 7 };
  int64_t predicate = integerOf(attributeOf(op, "predicate"));
  Phrase x = scalarPhrase(it, operandAt(op, 0));
  Phrase y = scalarPhrase(it, operandAt(op, 1));
  if (opIs(op, "arith.cmpi")) return infix(arenaOf(it), x, INTEGERS[predicate], y, BINDS_COMPARISON);
  if (predicate == FLOAT_ORDERED || predicate == FLOAT_UNO)
    return (Phrase){
        arenaFormat(arenaOf(it), "%sordered(%s, %s)", predicate == FLOAT_UNO ? "un" : "", x.text, y.text),
        BINDS_ATOM};
  if (!predicate || predicate > FLOAT_UNO) return (Phrase){predicate ? "True" : "False", BINDS_ATOM};
  return infix(arenaOf(it), x, FLOATS[(predicate - 1) % FLOAT_UNORDERED_SHIFT], y, BINDS_COMPARISON);
}

static Phrase branchPhrase(Iteration *it, MlirValue value) {
  MlirOperation op = definerOf(value);
  int result = (int)mlirOpResultGetResultNumber(value);
  const char *parts[3];
  for (int i = 0; i < 3; i++) {
    MlirValue part = i == 1 ? operandAt(op, 0) : operandAt(terminatorOf(op, i / 2), result);
    parts[i] = boundText(arenaOf(it), scalarPhrase(it, part), i == 2 ? BINDS_CONDITIONAL : BINDS_OR);
  }
  return (Phrase){arenaFormat(arenaOf(it), "%s if %s else %s", parts[0], parts[1], parts[2]),
                  BINDS_CONDITIONAL};
}

static const char *operandTexts(Iteration *it, MlirOperation op, int first) {
  Text text = {.arena = arenaOf(it)};
  for (int i = first; i < operandCount(op); i++) {
    MlirValue operand = operandAt(op, i);
    const char *part = isTensor(operand) ? tensorName(it->f, operand) : scalarPhrase(it, operand).text;
    textFormat(&text, "%s%s", i > first ? ", " : "", part);
  }
  return textString(&text);
}

static Phrase extractPhrase(Iteration *it, MlirOperation op) {
  Expr index[MAX_RANK];
  int rank = operandCount(op) - 1;
  bool isKnown = rank <= MAX_RANK;
  for (int i = 0; isKnown && i < rank; i++) {
    index[i] = indexOf(&it->f->r->analysis, operandAt(op, i + 1));
    isKnown = !index[i]->hasOpaque;
  }
  if (isKnown) return elementPhrase(it, operandAt(op, 0), rank, index);
  const char *name = tensorName(it->f, operandAt(op, 0));
  return (Phrase){arenaFormat(arenaOf(it), "%s[%s]", name, operandTexts(it, op, 1)), BINDS_ATOM};
}

static Phrase argumentPhrase(Iteration *it, MlirValue value) {
  if (!it->s || scopeOf(value).ptr != it->s->op.ptr) return (Phrase){tensorName(it->f, value), BINDS_ATOM};
  const Access *access = &it->s->operands[mlirBlockArgumentGetArgNumber(value)];
  return isTensor(access->tensor) ? elementPhrase(it, access->tensor, access->rank, access->index)
                                  : scalarPhrase(it, access->tensor);
}

static Phrase opPhrase(Iteration *it, MlirValue value) {
  Arena *arena = arenaOf(it);
  MlirOperation op = definerOf(value);
  Ranges ranges = {0};
  if (constantOf(value).ptr) return constantPhrase(arena, constantOf(value));
  Expr index = indexOf(&it->f->r->analysis, value);
  if (!index->hasOpaque) return indexPhrase(indexHere(it, index));
  if (!op.ptr) return argumentPhrase(it, value);
  if (opIs(op, "tensor.extract")) return extractPhrase(it, op);
  if (opIs(op, "scf.if")) return branchPhrase(it, value);
  if (readRanges(it, value, &ranges, 0)) return rangesPhrase(arena, ranges);
  if (opIs(op, "arith.cmpi") || opIs(op, "arith.cmpf")) return comparisonPhrase(it, op);
  if (opIs(op, "arith.index_cast") || opIs(op, "arith.index_castui"))
    return scalarPhrase(it, operandAt(op, 0));
  if (opIs(op, "arith.negf"))
    return (Phrase){
        arenaFormat(arena, "-%s", boundText(arena, scalarPhrase(it, operandAt(op, 0)), BINDS_ATOM)),
        BINDS_SIGN};
  if (operandCount(op) == 2 && spellingOf(opName(op)) >= 0) {
    Phrase x = scalarPhrase(it, operandAt(op, 0));
    return combinedPhrase(arena, op, x, scalarPhrase(it, operandAt(op, 1)));
  }
  bool converts = opInDialect(op, "arith") && operandCount(op) == 1 && !opIs(op, "arith.bitcast");
  const char *name = converts ? typeString(arena, typeOf(value)) : functionName(opName(op));
  return (Phrase){arenaFormat(arena, "%s(%s)", name, operandTexts(it, op, 0)), BINDS_ATOM};
}

Phrase scalarPhrase(Iteration *it, MlirValue value) {
  const Phrase *known = tableGet(&it->phrases, value.ptr);
  if (known) return *known;
  if (it->depth == MAX_PHRASE_DEPTH) return (Phrase){"...", BINDS_ATOM};
  it->depth++;
  Phrase phrase = opPhrase(it, value);
  it->depth--;
  bool isShared = isUsed(value) && mlirOpOperandGetNextUse(mlirValueGetFirstUse(value)).ptr;
  if (strlen(phrase.text) > (isShared ? SHORT_PHRASE : LONG_PHRASE)) {
    const char *name = arenaFormat(arenaOf(it), "v%d", it->f->asideCount++);
    PUSH(arenaOf(it), it->f->asides, arenaFormat(arenaOf(it), "%s = %s", name, phrase.text));
    phrase = (Phrase){name, BINDS_ATOM};
  }
  tableSet(&it->phrases, value.ptr, COPY(arenaOf(it), &phrase, 1));
  return phrase;
}
