#include "program.h"

#include <string.h>

#define PRINT(field, ...) (void)snprintf(field, sizeof(field), __VA_ARGS__)

typedef struct {
  Program *p;
  Block *block;
  int visible[MAX_VALUES], visibleCount;
  int depth;
} Scope;

int randomBelow(Program *p, int limit) {
  p->state = p->state * 6364136223846793005U + 1442695040888963407U;
  return (int)((p->state >> 33) % (uint64_t)limit);
}

int elementsOf(Shape shape) {
  int count = 1;
  for (int i = 0; i < shape.rank; i++) count *= shape.sizes[i];
  return count;
}

static const char *listOf(int count, const int *items) {
  static char texts[4][200];
  static int next;
  char *text = texts[next++ % 4];
  int length = 0;
  *text = 0;
  for (int i = 0; i < count; i++)
    length += snprintf(text + length, sizeof *texts - (size_t)length, "%s%d", i ? ", " : "", items[i]);
  return text;
}

static int addValue(Program *p, Shape shape) {
  Value *value = &p->values[p->valueCount];
  *value = (Value){.shape = shape, .isWritable = true};
  PRINT(value->type, "!fuse.tensor<[%s], i32>", listOf(shape.rank, shape.sizes));
  return p->valueCount++;
}

static int show(Scope *s, int value) { return s->visible[s->visibleCount++] = value; }
static Shape shapeOf(const Scope *s, int value) { return s->p->values[value].shape; }
static const char *typeOf(const Scope *s, int value) {
  require(value >= 0 && value < MAX_VALUES);
  return s->p->values[value].type;
}

/// Recent values are likelier, which makes chains.
static int pick(Scope *s) {
  int range = randomBelow(s->p, 2) && s->visibleCount > 4 ? 4 : s->visibleCount;
  return s->visible[s->visibleCount - 1 - randomBelow(s->p, range)];
}

static Node *addNode(Scope *s, NodeKind kind) {
  Node *node = s->block->nodes[s->block->nodeCount++] = &s->p->nodes[s->p->nodeCount];
  *node = (Node){.kind = kind, .number = s->p->nodeCount++};
  return node;
}

/// `y` is -1 for an op with one operand. `extra` and `extraType` stand between the two.
static Node *addOp(Scope *s, NodeKind kind, const char *name, Shape shape, int x, int y, const char *extra,
                   const char *extraType) {
  Node *node = addNode(s, kind);
  char second[20] = "";
  if (y >= 0) PRINT(second, ", %%v%d", y);
  node->operands[node->operandCount++] = x;
  if (y >= 0) node->operands[node->operandCount++] = y;
  node->results[node->resultCount++] = show(s, addValue(s->p, shape));
  PRINT(node->head, "%%v%d = fuse.%s %%v%d%s%s", node->results[0], name, x, extra, second);
  PRINT(node->tail, ": (%s%s%s%s) -> %s", typeOf(s, x), extraType, y < 0 ? "" : ", ",
        y < 0 ? "" : typeOf(s, y), typeOf(s, node->results[0]));
  return node;
}

static void addTerm(Node *node, int to, int operand, int from) {
  if (node->termCount % 64 == 0) {
    Term *more = realloc(node->terms, (size_t)(node->termCount + 64) * sizeof *more);
    require(more);
    node->terms = more;
  }
  node->terms[node->termCount++] = (Term){to, operand, from};
}

static int strideOf(Shape shape, int dim) {
  int stride = 1;
  for (int i = 0; i < MAX_DIMS; i++)
    if (i > dim && i < shape.rank) stride *= shape.sizes[i];
  return stride;
}

static int digitOf(Shape shape, int position, int dim) {
  return position / strideOf(shape, dim) % shape.sizes[dim];
}

/// The position in `to` of element `position` of `from`, with another digit along `dim`.
static int moved(Shape from, int position, Shape to, int dim, int digit) {
  int inner = strideOf(from, dim);
  return (position / inner / from.sizes[dim] * to.sizes[dim] + digit) * inner + position % inner;
}

static Shape resized(Shape shape, int dim, int size) {
  shape.sizes[dim] = size;
  return shape;
}

/// A view in which element `i` is at `offset` plus its digits times `strides`.
static Node *addView(Scope *s, const char *name, int x, Shape shape, const int *strides, int offset) {
  Node *node = addOp(s, NODE_VIEW, name, shape, x, -1, "", "");
  s->p->values[node->results[0]].isWritable = s->p->values[x].isWritable;
  for (int i = 0; i < elementsOf(shape); i++) {
    int from = offset;
    for (int dim = 0; dim < shape.rank; dim++)
      from += digitOf(shape, i, dim) * (strides ? strides[dim] : strideOf(shape, dim));
    addTerm(node, i, 0, from);
  }
  return node;
}

static int reshape(Scope *s, int x, Shape shape) {
  Node *node = addView(s, "reshape", x, shape, NULL, 0);
  PRINT(node->attributes, "sizes = [%s],", listOf(shape.rank, shape.sizes));
  return node->results[0];
}

static int slice(Scope *s, int x, int dim, int start, int length, int step) {
  Shape from = shapeOf(s, x);
  int strides[MAX_DIMS] = {0};
  for (int i = 0; i < from.rank; i++) strides[i] = strideOf(from, i) * (i == dim ? step : 1);
  Node *node = addView(s, "slice", x, resized(from, dim, length), strides, start * strideOf(from, dim));
  PRINT(node->attributes, "dim = %d, start = %d, end = %d, step = %d,", dim, start,
        start + (length - 1) * step + 1, step);
  return node->results[0];
}

static int fill(Scope *s, Shape shape, int constant) {
  Node *scalar = addNode(s, NODE_TEXT), *node = addNode(s, NODE_FILL);
  PRINT(scalar->head, "%%c%d = fuse.constant", scalar->number);
  PRINT(scalar->tail, "%d : i64", constant);
  node->constant = constant;
  node->results[node->resultCount++] = show(s, addValue(s->p, shape));
  PRINT(node->head, "%%v%d = fuse.full %%c%d", node->results[0], scalar->number);
  PRINT(node->attributes, "sizes = [%s], dtype = i32,", listOf(shape.rank, shape.sizes));
  PRINT(node->tail, ": (i64) -> %s", typeOf(s, node->results[0]));
  return node->results[0];
}

/// Some tensor of this shape: one that exists, or a view of one, or else a constant.
static int shaped(Scope *s, Shape shape) {
  for (int attempt = 0; attempt < 12; attempt++) {
    int x = pick(s), have = elementsOf(shapeOf(s, x)), want = elementsOf(shape);
    Shape from = shapeOf(s, x);
    if (from.rank == shape.rank && memcmp(from.sizes, shape.sizes, (size_t)shape.rank * sizeof(int)) == 0)
      return x;
    if (attempt < 6 || have < want) continue;
    if (have > want)
      x = slice(s, reshape(s, x, (Shape){1, {have}}), 0, randomBelow(s->p, have - want + 1), want, 1);
    return reshape(s, x, shape);
  }
  return fill(s, shape, randomBelow(s->p, 9) - 4);
}

static void addRandomView(Scope *s, int x) {
  Shape from = shapeOf(s, x), shape = from;
  int dim = from.rank ? randomBelow(s->p, from.rank) : 0, size = from.rank ? from.sizes[dim] : 1,
      strides[MAX_DIMS] = {0};
  int start = randomBelow(s->p, size), step = 1 + randomBelow(s->p, 2), order[MAX_DIMS] = {0};
  Node *node;
  switch (from.rank ? randomBelow(s->p, 7) : 0) {
  case 0:
    reshape(s, x,
            elementsOf(from) % 2 ? (Shape){1, {elementsOf(from)}} : (Shape){2, {2, elementsOf(from) / 2}});
    break;
  case 1:
  case 2: slice(s, x, dim, start, 1 + randomBelow(s->p, (size - start - 1) / step + 1), step); break;
  case 3:
    shape.rank--;
    for (int i = 0; i < shape.rank; i++)
      shape.sizes[i] = from.sizes[i + (i >= dim)], strides[i] = strideOf(from, i + (i >= dim));
    node = addView(s, "select", x, shape, strides, start * strideOf(from, dim));
    PRINT(node->attributes, "dim = %d, index = %d,", dim, step == 1 ? start : start - size);
    break;
  case 4:
    if (from.rank == MAX_DIMS || 3 * elementsOf(from) > MAX_ELEMENTS) break;
    shape = (Shape){from.rank + 1, {3, from.sizes[0], from.sizes[1]}};
    for (int i = 0; i < from.rank; i++) strides[i + 1] = strideOf(from, i);
    node = addView(s, "expand", x, shape, strides, 0);
    PRINT(node->attributes, "sizes = [%s],", listOf(shape.rank, shape.sizes));
    s->p->values[node->results[0]].isWritable = false;
    break;
  case 5:
    if (from.rank != 2) break;
    node = addView(s, "diagonal", x, (Shape){1, {from.sizes[from.sizes[1] < from.sizes[0]]}},
                   (int[]){from.sizes[1] + 1}, 0);
    PRINT(node->attributes, "offset = 0, first = 0, second = 1,");
    break;
  default:
    for (int i = 0; i < from.rank; i++) {
      order[i] = (i + 1 + dim % 2) % from.rank;
      shape.sizes[i] = from.sizes[order[i]];
      strides[i] = strideOf(from, order[i]);
    }
    node = addView(s, "permute", x, shape, strides, 0);
    PRINT(node->attributes, "dims = [%s],", listOf(from.rank, order));
  }
}

static void addIndexed(Scope *s, int x, int dim, bool adds) {
  Shape whole = shapeOf(s, x),
        part = resized(whole, dim, 1 + randomBelow(s->p, whole.sizes[dim] < 4 ? whole.sizes[dim] : 4));
  int source = shaped(s, part), positions[4] = {0}, count = part.sizes[dim];
  require(count > 0 && count <= 4);
  for (int i = 0; i < count; i++) positions[i] = randomBelow(s->p, whole.sizes[dim]);
  Node *literal = addNode(s, NODE_TEXT);
  char name[20], type[40];
  PRINT(name, ", %%c%d", literal->number);
  PRINT(type, ", !fuse.tensor<[%d], i64>", count);
  PRINT(literal->head, "%s = fuse.literal dense<[%s]> : tensor<%dxi64>", name + 2, listOf(count, positions),
        count);
  PRINT(literal->tail, "-> %s", type + 2);
  Node *node = addOp(s, NODE_LINEAR, adds ? "index_add" : "index_copy", whole, x, source, name, type);
  PRINT(node->attributes, "dim = %d,", dim);
  for (int i = 0; i < elementsOf(whole); i++) {
    bool isKept = true;
    for (int j = count - 1; j >= 0 && isKept; j--) {
      if (positions[j] != digitOf(whole, i, dim)) continue;
      addTerm(node, i, 1, moved(whole, i, part, dim, j));
      isKept = adds;
    }
    if (isKept) addTerm(node, i, 0, i);
  }
}

static void addLinear(Scope *s, int x) {
  Shape shape = shapeOf(s, x);
  if (!shape.rank) return;
  int dim = randomBelow(s->p, shape.rank), size = shape.sizes[dim], choice = randomBelow(s->p, 6),
      count = elementsOf(shape);
  Node *node;
  if (choice == 0) {
    node = addOp(s, NODE_LINEAR, "sum", resized(shape, dim, 1), x, -1, "", "");
    PRINT(node->attributes, "dims = [%d], keepdim, dtype = i32,", dim);
    for (int i = 0; i < count; i++) addTerm(node, moved(shape, i, resized(shape, dim, 1), dim, 0), 0, i);
  } else if (choice == 1) {
    node = addOp(s, NODE_LINEAR, "flip", shape, x, -1, "", "");
    PRINT(node->attributes, "dims = [%d],", dim);
    for (int i = 0; i < count; i++)
      addTerm(node, i, 0, moved(shape, i, shape, dim, size - 1 - digitOf(shape, i, dim)));
  } else if (choice == 2) {
    node = addOp(s, NODE_LINEAR, "cumsum", shape, x, -1, "", "");
    PRINT(node->attributes, "dim = %d, dtype = i32,", dim);
    for (int i = 0; i < count; i++)
      for (int j = 0; j <= digitOf(shape, i, dim); j++) addTerm(node, i, 0, moved(shape, i, shape, dim, j));
  } else if (choice == 3) {
    int start = randomBelow(s->p, size), step = 1 + randomBelow(s->p, 2);
    Shape part = resized(shape, dim, (size - start - 1) / step + 1);
    node = addOp(s, NODE_LINEAR, "slice_scatter", shape, x, shaped(s, part), "", "");
    PRINT(node->attributes, "dim = %d, start = %d, step = %d,", dim, start, step);
    for (int i = 0; i < count; i++) {
      int distance = digitOf(shape, i, dim) - start, isNew = distance >= 0 && distance % step == 0;
      addTerm(node, i, isNew, isNew ? moved(shape, i, part, dim, distance / step) : i);
    }
  } else {
    addIndexed(s, x, dim, choice == 4);
  }
}

static int addArithmetic(Scope *s, int x) {
  static const char *const NAMES[] = {"add", "mul", "maximum"};
  Shape shape = shapeOf(s, x);
  int choice = randomBelow(s->p, 4);
  if (choice == 3 && shape.rank == 2 && shape.sizes[1] * shape.sizes[1] <= MAX_ELEMENTS)
    return addOp(s, NODE_MATMUL, "matmul", shape, x, shaped(s, resized(shape, 0, shape.sizes[1])), "", "")
        ->results[0];
  return addOp(s, (NodeKind)(NODE_ADD + choice % 3), NAMES[choice % 3], shape, x, shaped(s, shape), "", "")
      ->results[0];
}

static void addWrite(Scope *s, int target) {
  if (!s->p->values[target].isWritable) return;
  int before = s->visibleCount, choice = randomBelow(s->p, 3);
  Shape shape = shapeOf(s, target);
  // An update of the target's own contents is what can be done in place.
  if (choice == 0 && shape.rank) addIndexed(s, target, randomBelow(s->p, shape.rank), randomBelow(s->p, 2));
  int value = s->visibleCount > before ? s->visible[s->visibleCount - 1]
              : choice == 1            ? addArithmetic(s, target)
                                       : shaped(s, shape);
  if (randomBelow(s->p, 2)) s->visibleCount = before;
  Node *node = addOp(s, NODE_WRITE, "write", shape, target, value, "", "");
  s->p->values[node->results[0]] = s->p->values[target];
  PRINT(node->tail, ": %s, %s", typeOf(s, target), typeOf(s, value));
}

static void addCallOut(Scope *s, int x) {
  Node *node = addOp(s, NODE_CALL_OUT, "call_out", shapeOf(s, x), x, -1, "", "");
  PRINT(node->head, "%%v%d = fuse.call_out \"host\"(%%v%d)", node->results[0], x);
  PRINT(node->attributes, "id = %d,", node->number);
}

static void addNodes(Scope *s, int count);

/// Fills a block whose arguments, if any, are visible already.
static void fillBlock(Scope *inner, const Node *node, int first) {
  addNodes(inner, 1 + randomBelow(inner->p, 5));
  for (int i = first; i < node->resultCount; i++)
    inner->block->yielded[i] = shaped(inner, shapeOf(inner, node->results[i]));
  inner->block->yieldedCount = node->resultCount;
}

static Scope *enterBlock(const Scope *s, Node *node, int which) {
  Scope *inner = malloc(sizeof *inner);
  node->blocks[which] = calloc(1, sizeof(Block));
  require(inner && node->blocks[which]);
  *inner = *s;
  inner->block = node->blocks[which];
  inner->depth++;
  return inner;
}

static void addBranch(Scope *s, int x) {
  Node *total = addOp(s, NODE_LINEAR, "sum", (Shape){0}, x, -1, "", "");
  PRINT(total->attributes, "dtype = i32,");
  for (int i = 0; i < elementsOf(shapeOf(s, x)); i++) addTerm(total, 0, 0, i);
  Node *item = addNode(s, NODE_TEXT), *two = addNode(s, NODE_TEXT), *rest = addNode(s, NODE_TEXT),
       *odd = addNode(s, NODE_TEXT);
  PRINT(item->head, "%%c%d = fuse.item %%v%d", item->number, total->results[0]);
  PRINT(item->tail, ": (%s) -> i64", typeOf(s, total->results[0]));
  PRINT(two->head, "%%c%d = fuse.size", two->number);
  PRINT(two->tail, ": !fuse.size<2>");
  PRINT(rest->head, "%%c%d = fuse.arith \"mod\" %%c%d, %%c%d", rest->number, item->number, two->number);
  PRINT(rest->tail, ": (i64, !fuse.size<2>) -> i64");
  PRINT(odd->head, "%%c%d = fuse.arith \"and\" %%c%d, %%c%d", odd->number, rest->number, rest->number);
  PRINT(odd->tail, ": (i64, i64) -> i1");
  Node *node = addNode(s, NODE_IF);
  node->operands[node->operandCount++] = total->results[0];
  node->constant = odd->number;
  for (int count = randomBelow(s->p, 3); node->resultCount < count;)
    node->results[node->resultCount++] = addValue(s->p, shapeOf(s, pick(s)));
  for (int which = 0; which < 2; which++) {
    Scope *inner = enterBlock(s, node, which);
    fillBlock(inner, node, 0);
    free(inner);
  }
  for (int i = 0; i < node->resultCount; i++) show(s, node->results[i]);
}

static void addLoop(Scope *s) {
  int visible = s->visibleCount, zero = fill(s, (Shape){0}, 0);
  s->visibleCount = visible;
  Node *node = addNode(s, NODE_WHILE);
  node->constant = randomBelow(s->p, 4);
  node->operands[node->operandCount++] = zero;
  for (int count = 1 + randomBelow(s->p, MAX_PASSED); node->operandCount < count;)
    node->operands[node->operandCount++] = pick(s);
  Scope *inner = enterBlock(s, node, 1);
  for (int i = 0; i < node->operandCount; i++) {
    node->results[node->resultCount++] = addValue(s->p, shapeOf(s, node->operands[i]));
    inner->block->arguments[i] = addValue(s->p, shapeOf(s, node->operands[i]));
    if (i) show(inner, inner->block->arguments[i]);
  }
  fillBlock(inner, node, 1);
  int one = fill(inner, (Shape){0}, 1);
  inner->block->yielded[0] =
      addOp(inner, NODE_ADD, "add", (Shape){0}, inner->block->arguments[0], one, "", "")->results[0];
  free(inner);
  for (int i = 0; i < node->resultCount; i++) show(s, node->results[i]);
}

static void addNodes(Scope *s, int count) {
  for (int i = 0; i < count && s->p->nodeCount < MAX_NODES / 3; i++) {
    int x = pick(s), choice = randomBelow(s->p, s->depth < 2 ? 24 : 22);
    if (choice < 7) addRandomView(s, x);
    else if (choice < 12) addWrite(s, x);
    else if (choice < 17) addArithmetic(s, x);
    else if (choice < 20) addLinear(s, x);
    else if (choice < 22) addCallOut(s, x);
    else if (choice == 22) addBranch(s, x);
    else addLoop(s);
  }
}

Program *generateProgram(uint64_t seed) {
  Program *p = calloc(1, sizeof *p);
  require(p);
  p->state = seed * 0x9E3779B97F4A7C15U;
  Scope s = {.p = p, .block = &p->body};
  for (int count = 1 + randomBelow(p, MAX_INPUTS); p->inputCount < count; p->inputCount++) {
    Shape shape = {1 + randomBelow(p, MAX_DIMS), {0}};
    for (int i = 0; i < shape.rank; i++) shape.sizes[i] = 1 + randomBelow(p, 5);
    if (!randomBelow(p, 3)) shape.sizes[randomBelow(p, shape.rank)] = 15 + randomBelow(p, 10);
    Value *input = &p->values[show(&s, addValue(p, shape))];
    input->isStrided = shape.rank == 2 && randomBelow(p, 2);
    if (input->isStrided)
      PRINT(input->type, "!fuse.tensor<[%s], i32, strides [1, %d]>", listOf(2, shape.sizes), shape.sizes[0]);
  }
  addNodes(&s, 3 + randomBelow(p, 14));
  for (int count = 1 + randomBelow(p, MAX_PASSED); p->body.yieldedCount < count;)
    p->body.yielded[p->body.yieldedCount++] = pick(&s);
  return p;
}

void freeProgram(Program *p) {
  for (int i = 0; i < p->nodeCount; i++) {
    free(p->nodes[i].terms);
    for (int which = 0; which < 2; which++) free(p->nodes[i].blocks[which]);
  }
  free(p);
}
