// Reductions that compare and select: an extreme, and perhaps a payload that goes with it, as in argmax.
//
// Such a body sees only how its operands are ordered, so running it on a few samples shows all that it does,
// however it is written. It is then rebuilt from plain reductions, with the same results for ties and NaNs.
#include "pipeline/prepare/reductions.h"

#include <math.h>
#include <string.h>

enum { KEY, PAYLOAD, TRUTH };

typedef struct {
  int role;
  double value;
} Sample;

/// Which payload a step keeps.
typedef enum { KEEPS_OLD, KEEPS_LESSER, KEEPS_GREATER, KEEPS_NEW } Choice;

typedef enum {
  NAN_WINS,
  NAN_IS_SKIPPED,
  NAN_IS_REPLACED, ///< Skipped, and a NaN to start from gives way too.
  NAN_RESTARTS,    ///< It is taken, and then gives way to the next element.
  NAN_FREEZES,     ///< It wins, but the payload stays as it was.
} NanRule;

typedef struct {
  Function *f;
  Analysis *a;
  const Structured *s;
  Table accumulated;
  int results[2];                 ///< By role; -1 if there is no payload.
  MlirValue olds[2], elements[2]; ///< By role.
  double oldSamples[2], newSamples[2];
  bool isSigned[2], isUnsigned[2], isUnknown;
  int budget;
  bool isFloat, isMax;
  NanRule nans;
  Choice tie, nanTie;
} Selection;

static Sample run(Selection *z, MlirValue value);

static Sample unknown(Selection *z) {
  z->isUnknown = true;
  return (Sample){TRUTH, 0};
}

static Sample compareSamples(Selection *z, MlirOperation op, Sample x, Sample y) {
  // Each predicate's outcomes for equal, greater, less and unordered, as bits.
  static const int FLOAT_OUTCOMES[] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 8, 15};
  static const int INTEGER_OUTCOMES[] = {1, 6, 4, 5, 2, 3, 4, 5, 2, 3};
  int predicate = (int)integerOf(attributeOf(op, "predicate"));
  int outcome = x.value == y.value ? 1 : x.value > y.value ? 2 : x.value < y.value ? 4 : 8;
  bool isFloat = opIs(op, "arith.cmpf");
  if (x.role == TRUTH) return unknown(z);
  if (!isFloat && predicate >= INT_SLT) (predicate >= INT_ULT ? z->isUnsigned : z->isSigned)[x.role] = true;
  return (Sample){TRUTH, ((isFloat ? FLOAT_OUTCOMES : INTEGER_OUTCOMES)[predicate] & outcome) != 0};
}

static bool isExtreme(MlirOperation op) {
  return isCombiner(opName(op)) && (strstr(opName(op), "max") || strstr(opName(op), "min"));
}

static Sample runOp(Selection *z, MlirOperation op) {
  Sample x = run(z, operandAt(op, 0));
  if (opIs(op, "arith.select")) {
    Sample chosen = run(z, operandAt(op, 1)), other = run(z, operandAt(op, 2));
    return chosen.role != other.role ? unknown(z) : x.value != 0 ? chosen : other;
  }
  Sample y = run(z, operandAt(op, 1));
  if (x.role != y.role) return unknown(z);
  if (opIs(op, "arith.cmpf") || opIs(op, "arith.cmpi")) return compareSamples(z, op, x, y);
  if (x.role == TRUTH && (opIs(op, "arith.andi") || opIs(op, "arith.ori") || opIs(op, "arith.xori"))) {
    double sum = x.value + y.value;
    return (Sample){TRUTH, opIs(op, "arith.ori") ? sum > 0 : sum == 1 + opIs(op, "arith.andi")};
  }
  if (x.role == TRUTH || !isExtreme(op)) return unknown(z);
  z->isSigned[x.role] |= strstr(opName(op), "si") != NULL;
  z->isUnsigned[x.role] |= strstr(opName(op), "ui") != NULL;
  if (strstr(opName(op), "imumf") && isnan(x.value + y.value)) return (Sample){x.role, NAN};
  return (Sample){x.role, (strstr(opName(op), "max") ? fmax : fmin)(x.value, y.value)};
}

static Sample run(Selection *z, MlirValue value) {
  for (int role = KEY; role <= PAYLOAD; role++) {
    if (value.ptr == z->olds[role].ptr) return (Sample){role, z->oldSamples[role]};
    if (value.ptr == z->elements[role].ptr) return (Sample){role, z->newSamples[role]};
  }
  MlirOperation op = definerOf(value);
  if (constantOf(value).ptr && mlirAttributeIsABool(constantOf(value)))
    return (Sample){TRUTH, (double)integerOf(constantOf(value))};
  return op.ptr && --z->budget > 0 && operandCount(op) >= 2 ? runOp(z, op) : unknown(z);
}

/// The new key of one step. `*choice` is what happens to the payload.
static double runStep(Selection *z, double old, double element, Choice *choice) {
  enum { MOST_OPS = 400 };
  MlirOperation yield = terminatorOf(z->s->op, 0);
  double keys[2];
  int takesNew[2] = {0};
  for (int isGreater = 0; isGreater < 2; isGreater++) {
    z->budget = MOST_OPS;
    z->oldSamples[KEY] = old;
    z->newSamples[KEY] = element;
    z->oldSamples[PAYLOAD] = !isGreater;
    z->newSamples[PAYLOAD] = isGreater;
    Sample key = run(z, operandAt(yield, z->results[KEY])), payload = {PAYLOAD, !isGreater};
    if (z->results[PAYLOAD] >= 0) payload = run(z, operandAt(yield, z->results[PAYLOAD]));
    z->isUnknown |= key.role != KEY || payload.role != PAYLOAD;
    keys[isGreater] = key.value;
    takesNew[isGreater] = payload.value == isGreater;
  }
  z->isUnknown |= keys[0] != keys[1] && !(isnan(keys[0]) && isnan(keys[1]));
  *choice = (Choice)(takesNew[0] + 2 * takesNew[1]);
  return keys[0];
}

/// What is compared or selected together with the role's accumulator, and does not depend on any.
static MlirValue findRival(const Selection *z, MlirValue old) {
  for (MlirOpOperand use = mlirValueGetFirstUse(old); use.ptr; use = mlirOpOperandGetNextUse(use)) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    for (int i = opIs(op, "arith.select"); i < operandCount(op); i++)
      if (!tableGet(&z->accumulated, operandAt(op, i).ptr)) return operandAt(op, i);
  }
  return (MlirValue){0};
}

static bool prefersLeast(Choice choice) { return choice <= KEEPS_LESSER; }

static bool readNanRule(Selection *z) {
  Choice onNan, afterNan;
  bool takes = isnan(runStep(z, 1, NAN, &onNan)), keeps = isnan(runStep(z, NAN, 1, &afterNan));
  runStep(z, NAN, NAN, &z->nanTie);
  z->nans = takes ? (keeps ? NAN_WINS : NAN_RESTARTS) : keeps ? NAN_IS_SKIPPED : NAN_IS_REPLACED;
  if (z->results[PAYLOAD] < 0) return true;
  if (z->nans == NAN_WINS && onNan == KEEPS_OLD) z->nans = NAN_FREEZES;
  else if (onNan != (takes ? KEEPS_NEW : KEEPS_OLD)) return false;
  if (afterNan != (keeps ? KEEPS_OLD : KEEPS_NEW)) return false;
  if (z->nans == NAN_WINS) return prefersLeast(z->nanTie) == prefersLeast(z->tie);
  bool isPlain = z->nanTie == (z->nans == NAN_RESTARTS ? KEEPS_NEW : KEEPS_OLD);
  z->nanTie = KEEPS_OLD; // A NaN can now match only where it is the start, or else alone.
  return isPlain;
}

/// Whether the payload is the position along the one reduced loop, so that the first is also the least.
static bool countsUp(const Selection *z) {
  Place p = resolve(z->a, (Place){z->elements[PAYLOAD], visitOf(z->s)});
  int bits = 8 * typeBytes(typeOf(p.value));
  while (resolvesTo(z->a, &p, "arith.index_cast") || opIs(definerOf(p.value), "arith.index_castui")) {
    if (8 * typeBytes(typeOf(p.value)) < bits) return false;
    p = operandPlace(p, 0);
  }
  if (!opIs(definerOf(p.value), "linalg.index")) return false;
  Expr loop = p.at->byLoop[integerOf(attributeOf(definerOf(p.value), "dim"))];
  return loop->kind == EXPR_LOOP && loop->loops == z->s->reduced &&
         (bits == 64 || (bits == 32 && loop->high == INT64_MAX) || loop->high < INT64_C(1) << (bits - 1));
}

static bool dependsOnOrder(Choice choice) { return choice == KEEPS_OLD || choice == KEEPS_NEW; }

static bool readSelection(Selection *z) {
  for (int role = KEY; role <= PAYLOAD && z->results[role] >= 0; role++) {
    z->olds[role] = argumentAt(blockOf(z->s->op, 0), z->s->inputCount + z->results[role]);
    z->elements[role] = findRival(z, z->olds[role]);
    if (!z->elements[role].ptr) return false;
  }
  bool hasPayload = z->results[PAYLOAD] >= 0;
  if (hasPayload &&
      (mlirTypeIsAFloat(typeOf(z->olds[PAYLOAD])) || z->elements[KEY].ptr == z->elements[PAYLOAD].ptr))
    return false;
  Choice rising, falling;
  double extreme = runStep(z, 1, 2, &rising);
  z->isMax = extreme == 2;
  z->isFloat = mlirTypeIsAFloat(typeOf(z->olds[KEY]));
  if (runStep(z, 2, 1, &falling) != extreme) return false;
  runStep(z, 1, 1, &z->tie);
  z->nanTie = z->tie;
  if ((z->isFloat && !readNanRule(z)) || z->isUnknown || (z->isSigned[KEY] && z->isUnsigned[KEY]) ||
      (z->isSigned[PAYLOAD] && z->isUnsigned[PAYLOAD]))
    return false;
  if (!hasPayload) return true;
  if ((z->isMax ? rising : falling) != KEEPS_NEW || (z->isMax ? falling : rising) != KEEPS_OLD) return false;
  bool needsOrder = dependsOnOrder(z->tie) || (z->nans == NAN_WINS && dependsOnOrder(z->nanTie));
  return !needsOrder || (!z->isUnsigned[PAYLOAD] && countsUp(z));
}

// Building.

static const char *combinerFor(const Selection *z, int role, bool isMax) {
  static const char *const NAMES[][2] = {{"arith.minsi", "arith.maxsi"},
                                         {"arith.minui", "arith.maxui"},
                                         {"arith.minimumf", "arith.maximumf"},
                                         {"arith.minnumf", "arith.maxnumf"}};
  return NAMES[role == KEY && z->isFloat ? 2 + (z->nans == NAN_IS_REPLACED) : z->isUnsigned[role]][isMax];
}

static MlirValue truth(Builder *b, bool value) { return buildInteger(b, integerType(b, 1), value); }

static MlirValue isNan(const Selection *z, Builder *b, MlirValue x) {
  return z->isFloat ? compareFloats(b, FLOAT_UNO, x, x) : truth(b, false);
}

static MlirValue negated(Builder *b, MlirValue x) { return buildBinary(b, "arith.xori", x, truth(b, true)); }

/// Equal, or both NaN. Of the keys that take part, only NaNs can have a NaN for their extreme.
static MlirValue matches(const Selection *z, Builder *b, MlirValue x, MlirValue extreme) {
  if (!z->isFloat) return compareIntegers(b, INT_EQ, x, extreme);
  MlirValue isEqual = compareFloats(b, FLOAT_OEQ, x, extreme);
  return buildBinary(b, "arith.ori", isEqual, isNan(z, b, x));
}

/// A pass over the keys.
typedef struct {
  Restatement *r;
  Replay body;
  MlirValue key, takesPart;
} Scan;

/// `marks` has the position of the NaN that ends or begins the part that counts.
static Scan beginScan(const Selection *z, NanRule nans, MlirValue marks) {
  Scan scan = {.r = restate(z->f, z->a, z->s, true)};
  Nest *nest = &scan.r->nest;
  Builder *b = &nest->b;
  scan.body = beginReplay(z->a, nest, &scan.r->at);
  scan.key = replay(&scan.body, z->elements[KEY]);
  scan.takesPart = nans == NAN_WINS ? truth(b, true) : negated(b, isNan(z, b, scan.key));
  if (nans != NAN_FREEZES && nans != NAN_RESTARTS) return scan;
  MlirValue position = indexValue(nest, scan.r->position), mark = readResultLike(scan.r, marks);
  if (nans == NAN_RESTARTS)
    mark = buildBinary(b, "arith.minsi", mark, indexValue(nest, exprOffset(scan.r->count, -2)));
  scan.takesPart = compareIntegers(b, nans == NAN_FREEZES ? INT_SLT : INT_SGT, position, mark);
  return scan;
}

static MlirValue finishScan(Scan *scan, MlirValue condition, MlirValue x, const char *combiner) {
  Builder *b = &scan->r->nest.b;
  MlirAttribute identity = combinerIdentity(combiner, typeOf(x), false);
  return finishReduction(&scan->r->nest, buildSelect(b, condition, x, buildConstant(b, typeOf(x), identity)),
                         combiner, identity);
}

static MlirValue findMarks(const Selection *z) {
  if (z->nans != NAN_FREEZES && z->nans != NAN_RESTARTS) return (MlirValue){0};
  Scan scan = beginScan(z, NAN_WINS, (MlirValue){0});
  MlirValue found = isNan(z, &scan.r->nest.b, scan.key);
  return finishScan(&scan, found, indexValue(&scan.r->nest, scan.r->position),
                    z->nans == NAN_FREEZES ? "arith.minsi" : "arith.maxsi");
}

static MlirValue startOf(const Selection *z, int role) {
  return operandAt(z->s->op, z->s->inputCount + z->results[role]);
}

/// Whether the key to start from has given way to whatever came after it.
static MlirValue isForgotten(const Selection *z, Restatement *r, MlirValue start, MlirValue marks) {
  Builder *b = &r->nest.b;
  if (z->nans != NAN_RESTARTS) return truth(b, false);
  MlirValue zero = buildZero(b, indexType(b)),
            goesOn = compareIntegers(b, INT_SGT, indexValue(&r->nest, r->count), zero);
  MlirValue givesWay = buildBinary(b, "arith.andi", goesOn, isNan(z, b, start));
  return buildBinary(b, "arith.ori", givesWay, compareIntegers(b, INT_SGE, readResultLike(r, marks), zero));
}

static MlirValue buildExtreme(const Selection *z, NanRule nans, MlirValue marks) {
  const char *combiner = combinerFor(z, KEY, z->isMax);
  Scan scan = beginScan(z, nans, marks);
  MlirValue extremes = finishScan(&scan, scan.takesPart, scan.key, combiner);
  MlirOperation original = definerOf(operandAt(terminatorOf(z->s->op, 0), z->results[KEY]));
  if (opIs(original, combiner))
    setAttribute(definerOf(operandAt(terminatorOf(definerOf(extremes), 0), 0)), "fastmath",
                 attributeOf(original, "fastmath"));
  Restatement *r = restate(z->f, z->a, z->s, false);
  Builder *b = &r->nest.b;
  r->nest.type = typeOf(startOf(z, KEY));
  MlirValue start = readResultLike(r, startOf(z, KEY)), extreme = readResultLike(r, extremes);
  MlirValue both = buildBinary(b, combiner, start, extreme);
  return finishMap(&r->nest, buildSelect(b, isForgotten(z, r, start, marks), extreme, both));
}

/// Where the start ties with the best element, or with none, in which case `best` is the combiner's identity.
static MlirValue breakTie(Builder *b, Choice choice, const char *combiner, MlirValue start, MlirValue best) {
  if (choice != KEEPS_NEW) return choice == KEEPS_OLD ? start : buildBinary(b, combiner, start, best);
  return buildSelect(b, compareIntegers(b, INT_SLT, best, buildZero(b, typeOf(best))), start, best);
}

static MlirValue buildPayload(const Selection *z, MlirValue extremes, MlirValue marks) {
  const char *combiner = combinerFor(z, PAYLOAD, !prefersLeast(z->tie));
  Scan scan = beginScan(z, z->nans, marks);
  Builder *b = &scan.r->nest.b;
  MlirValue wins =
      buildBinary(b, "arith.andi", scan.takesPart, matches(z, b, scan.key, readResultLike(scan.r, extremes)));
  MlirValue bests = finishScan(&scan, wins, replay(&scan.body, z->elements[PAYLOAD]), combiner);

  Restatement *r = restate(z->f, z->a, z->s, false);
  b = &r->nest.b;
  r->nest.type = typeOf(startOf(z, PAYLOAD));
  MlirValue key = readResultLike(r, startOf(z, KEY)), start = readResultLike(r, startOf(z, PAYLOAD));
  MlirValue extreme = readResultLike(r, extremes), best = readResultLike(r, bests),
            isNanTie = isNan(z, b, extreme);
  MlirValue ties = z->nans == NAN_IS_REPLACED ? matches(z, b, extreme, key) : matches(z, b, key, extreme);
  ties = buildBinary(b, "arith.andi", ties, negated(b, isForgotten(z, r, key, marks)));
  MlirValue amongNans = breakTie(b, z->nanTie, combiner, start, best);
  MlirValue tied = buildSelect(b, isNanTie, amongNans, breakTie(b, z->tie, combiner, start, best));
  return finishMap(&r->nest, buildSelect(b, ties, tied, best));
}

bool rebuildSelection(Function *f, Analysis *a, const Structured *s, MlirValue *results) {
  int count = resultCount(s->op);
  Table accumulated = findAccumulated(f->b.arena, s);
  EACH_OP(op, blockOf(s->op, 0)) {
    ValueList used = assertionsOf(f->b.arena, op).count ? valuesUsedBy(f->b.arena, op) : (ValueList){0};
    EACH(value, used)
      if (tableGet(&accumulated, value->ptr)) return false;
  }
  for (int key = 0; count <= 2 && key < count; key++) {
    Selection z = {
        .f = f, .a = a, .s = s, .accumulated = accumulated, .results = {key, count == 2 ? 1 - key : -1}};
    if (!readSelection(&z)) continue;
    MlirValue marks = findMarks(&z);
    results[key] = buildExtreme(&z, z.nans == NAN_FREEZES ? NAN_WINS : z.nans, marks);
    if (count == 2)
      results[1 - key] =
          buildPayload(&z, z.nans == NAN_FREEZES ? buildExtreme(&z, z.nans, marks) : results[key], marks);
    return true;
  }
  return false;
}
