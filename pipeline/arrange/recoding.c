// Packs what a frozen decoder reads, and not what it gives.
//
// The decoder's formula is cut where the fewest bits cross. What lies below a cut is computed once, and
// packed. A cut through small whole numbers stores them as fields of 2, 4 or 8 bits, so kernels meet one
// layout of codes, whatever shifts, masks and order the format has.
#include "pipeline/arrange/panels.h"
#include "pipeline/linalg/intervals.h"

#include <math.h>

enum { MOST_OPS = 100 };
/// A code of 5 bits is stored as a byte, since joining its parts takes longer than reading that.
static const double MOST_WIDENING = 1.62;

typedef struct {
  const Panels *panels;
  Analysis *a;
  const Structured *formula; ///< The whole decoder as one op, whose loops are the operand's dimensions.
  LoopSet columns;
  int64_t steps; ///< Along the last dimension of K.
  Table choices;
  Interner inlined;
  int budget; ///< The ops that may still be inlined.
} Recoder;

static MlirValue inlineElement(Replay *outer, Place p, const Access *element) {
  (void)p;
  Recoder *c = outer->data;
  const Structured *s = pointwiseSource(c->panels->r, element->tensor);
  if (!s || s->hasAssertions || c->budget <= 0) return (MlirValue){0};
  const void *key[1 + MAX_RANK] = {element->tensor.ptr};
  for (int i = 0; i < element->rank; i++) key[1 + i] = element->index[i];
  void **slot = internerSlot(&c->inlined, (const void *)key, sizeof key);
  if (*slot) return (MlirValue){*slot};
  c->budget--;
  Replay inner = {c->a, outer->nest, visitAt(s, element), {.arena = outer->built.arena}, inlineElement, c};
  MlirValue value = replay(&inner, operandAt(terminatorOf(s->op, 0), 0));
  *slot = (void *)value.ptr;
  return value;
}

/// What to do with one of the formula's values.
typedef struct {
  Recoder *c;
  MlirValue value;
  LoopSet dims;
  int64_t run;
  bool isLeaf; ///< It reads a tensor by column, so it cannot be computed from other parts.
  bool isCut;
  int width;     ///< Of the code, or 0 if the value is stored as it is.
  int64_t least; ///< The value of the code 0.
  double bits;   ///< For an element of the operand, with all that it needs.
} Choice;

static void varyWith(Choice *choice, LoopSet dims, int64_t run) {
  choice->dims |= dims;
  choice->run = commonDivisor(choice->run, run);
}

static void varyWithIndex(Choice *choice, Expr index) {
  int64_t steps = choice->c->steps, run = steps;
  int last = choice->c->panels->lastStep;
  Expr loop = exprLoop(last, exprConstant(index->pool, steps));
  for (; run > 1 && (index->loops & loopBit(last)); run--) {
    if (steps % run) continue;
    Expr within = exprLoop(MAX_RANK + 1, exprConstant(index->pool, run));
    Expr start = exprScale(exprLoop(MAX_RANK, exprConstant(index->pool, steps / run)), run);
    if (!(exprSubstituteLoop(index, loop, exprAdd(start, within))->loops & within->loops)) break;
  }
  varyWith(choice, index->loops, run);
}

static ValueList inputsOf(const Recoder *c, MlirValue value) {
  MlirOperation op = definerOf(value);
  ValueList inputs = {0};
  bool isIndex = mlirTypeIsAIndex(typeOf(value)) && !indexOf(c->a, value)->hasOpaque;
  if (!op.ptr || isIndex || !isWithin(op, c->formula->op)) return inputs;
  for (int i = opIs(op, "tensor.extract"); i < operandCount(op); i++)
    PUSH(c->choices.arena, inputs, operandAt(op, i));
  for (int side = 0; opIs(op, "scf.if") && side < 2; side++)
    PUSH(c->choices.arena, inputs,
         operandAt(terminatorOf(op, side), (int)mlirOpResultGetResultNumber(value)));
  return inputs;
}

static void considerCut(Choice *choice) {
  Recoder *c = choice->c;
  MlirType type = typeOf(choice->value);
  Interval values = intervalOf(c->a, &c->panels->r->intervals, choice->value);
  int width = 2;
  while (width < 8 && !(spansBits(values, width) && choice->run == 1 && c->steps % (32 / width) == 0))
    width *= 2;
  if (!spansBits(values, width)) width = 0;
  double bits = (width ? width : 8.0 * typeBytes(type)) / (double)choice->run;
  for (int i = 0; i + 1 < c->panels->kept.count; i++)
    if (!(choice->dims & loopBit(c->panels->kept.dims[i])))
      bits /= exprEstimate(c->panels->whole.sizes[c->panels->kept.dims[i]]);
  if (bits > choice->bits * (width ? MOST_WIDENING : 1) || mlirTypeIsAIndex(type) ||
      scopeOf(choice->value).ptr != c->formula->op.ptr)
    return;
  choice->isCut = true;
  choice->bits = bits;
  choice->width = width;
  bool isByte = isWithinInterval(values, (Interval){INT8_MIN, INT8_MAX});
  choice->least = !width || (width == 8 && isByte) ? 0 : (int64_t)values.low - (width == 8 ? INT8_MIN : 0);
}

static const Choice *choose(Recoder *c, MlirValue value) {
  Choice *choice = tableGet(&c->choices, value.ptr);
  if (choice) return choice;
  choice = COPY(c->choices.arena, (&(Choice){c, value, .run = c->steps}), 1);
  tableSet(&c->choices, value.ptr, choice);
  if (!isWithin(scopeOf(value), c->formula->op)) return choice;
  Access element;
  if (!definerOf(value).ptr && accessOf(c->a, (Place){value, visitOf(c->formula)}, &element))
    for (int i = 0; i < element.rank; i++) varyWithIndex(choice, element.index[i]);
  choice->isLeaf = choice->dims & c->columns;
  if (mlirTypeIsAIndex(typeOf(value)) && !indexOf(c->a, value)->hasOpaque)
    varyWithIndex(choice, indexOf(c->a, value));
  ValueList inputs = inputsOf(c, value);
  EACH(input, inputs) {
    const Choice *part = choose(c, *input);
    varyWith(choice, part->dims, part->run);
    choice->bits += part->bits;
    choice->isLeaf |=
        opIs(definerOf(value), "tensor.extract") && (part->dims & c->columns) && part->bits == 0;
  }
  if (choice->isLeaf) choice->bits = INFINITY;
  if (choice->bits > 0) considerCut(choice);
  return choice;
}

static MlirValue buildPart(const Part *part, Nest *nest, const Expr *index) {
  const Choice *choice = part->data;
  Builder *b = &nest->b;
  MlirValue value = replayPlace(choice->c->a, nest,
                                (Place){choice->value, rebindVisit(visitOf(choice->c->formula), index)});
  if (!choice->width) return value;
  value = convertWhole(b, value, integerType(b, 32));
  return convertWhole(b, buildBinary(b, "arith.subi", value, buildInteger(b, typeOf(value), choice->least)),
                      part->type);
}

/// Has the view's replay take each value that is cut from its packed tensor.
static void packCuts(Recoder *c, Replay *view, MlirValue value, Table *seen) {
  const Choice *choice = choose(c, value);
  Builder *b = &view->nest->b;
  if (tableGet(seen, value.ptr)) return;
  tableSet(seen, value.ptr, value.ptr);
  ValueList inputs = choice->isCut ? (ValueList){0} : inputsOf(c, value);
  EACH(input, inputs) packCuts(c, view, *input, seen);
  if (!choice->isCut) return;
  bool hasFields = choice->width && choice->width < 8;
  MlirType type = choice->width ? integerType(b, hasFields ? 32 : 8) : typeOf(value);
  Part part = {buildPart, choice, type, choice->dims, choice->run, hasFields ? 32 / choice->width : 1, 1};
  MlirValue stored = packPart(c->panels, &part, view->nest);
  if (choice->width) stored = convertWhole(b, stored, integerType(b, 32));
  if (choice->least)
    stored = buildBinary(b, "arith.addi", stored, buildInteger(b, typeOf(stored), choice->least));
  tableSet(&view->built, value.ptr, convertWhole(b, stored, typeOf(value)).ptr);
}

bool packDecoder(Panels *panels) {
  Arranger *r = panels->r;
  // One row takes its vectors in pairs, which should not straddle panels.
  int64_t pair = 2 * (int64_t)r->machine->lanes;
  if (panels->nr > pair) panels->nr -= panels->nr % pair;
  Arena *arena = r->analysis->pool->arena;
  Recoder c = {panels,
               r->analysis,
               .steps = panels->whole.sizes[panels->lastStep]->value,
               .choices = {.arena = arena},
               .inlined = internerIn(arena),
               .budget = MOST_OPS};
  for (int i = 0; i < panels->columns.count; i++) c.columns |= loopBit(panels->columns.dims[i]);
  Nest nest = beginView(panels);
  Access own = {.tensor = panels->product->right.tensor, .rank = nest.shape.rank};
  for (int i = 0; i < own.rank; i++) own.index[i] = nest.index[i];
  MlirValue root =
      inlineElement(&(Replay){.nest = &nest, .built = {.arena = arena}, .data = &c}, (Place){0}, &own);
  if (!root.ptr) root = readElement(&nest, own.tensor, &nest.shape, own.index);
  c.formula = structuredSource(r, finishMap(&nest, root));
  if (!c.formula || choose(&c, root)->bits >= 8 * typeBytes(typeOf(root))) return false;
  // Two streams side by side are the quicker, unless each is short.
  if (choose(&c, root)->bits >= 8 && c.steps * panels->nr <= r->machine->caches.l1Bytes) widenPanels(panels);
  nest = beginView(panels);
  Replay view = beginReplay(c.a, &nest, visitOf(c.formula));
  packCuts(&c, &view, root, &(Table){.arena = arena});
  markDecoder(finishView(panels, &nest, replay(&view, root)));
  return true;
}
