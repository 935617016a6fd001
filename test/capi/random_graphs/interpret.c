#include "program.h"

/// An element, with the nodes that its value depends on.
typedef struct {
  uint32_t value;
  NodeSet sources;
} Cell;

typedef struct {
  Cell *cells[MAX_ELEMENTS];
  int count;
  NodeSet views; ///< Between it and its memory.
} Tensor;

typedef struct Memory {
  struct Memory *earlier;
  Cell cells[];
} Memory;

typedef struct {
  const Program *p;
  Outcome *outcome;
  Memory *memory;
  Tensor tensors[MAX_VALUES];
} Interpreter;

static void addSources(NodeSet *set, const NodeSet *more) {
  for (int i = 0; i < MAX_NODES / 64; i++) set->words[i] |= more->words[i];
}

static NodeSet setOf(const Node *node) {
  NodeSet set = {0};
  if (node) set.words[node->number / 64] = UINT64_C(1) << node->number % 64;
  return set;
}

static void allocate(Interpreter *in, Tensor *tensor, int count, const Node *node) {
  Memory *memory = calloc(1, sizeof *memory + (size_t)count * sizeof(Cell));
  require(memory);
  memory->earlier = in->memory;
  in->memory = memory;
  tensor->count = count;
  tensor->views = (NodeSet){0};
  for (int i = 0; i < count; i++) *(tensor->cells[i] = &memory->cells[i]) = (Cell){0, setOf(node)};
}

static uint32_t readElement(const Tensor *tensor, int position, NodeSet *sources) {
  addSources(sources, &tensor->cells[position]->sources);
  addSources(sources, &tensor->views);
  return tensor->cells[position]->value;
}

static void copy(Interpreter *in, Tensor *target, const Tensor *source, const Node *node) {
  allocate(in, target, source->count, node);
  for (int i = 0; i < source->count; i++)
    target->cells[i]->value = readElement(source, i, &target->cells[i]->sources);
}

/// All are read before any is replaced.
static void pass(Interpreter *in, int count, const int *from, const int *to) {
  Tensor *copies = calloc(MAX_PASSED, sizeof *copies);
  require(copies);
  for (int i = 0; i < count; i++) copy(in, &copies[i], &in->tensors[from[i]], NULL);
  for (int i = 0; i < count; i++) in->tensors[to[i]] = copies[i];
  free(copies);
}

uint32_t callOutElement(uint32_t *calls, int id, uint32_t element) {
  *calls = *calls * 31 + element + (uint32_t)id;
  return element * 3 + (uint32_t)id;
}

static uint32_t computeElement(Interpreter *in, const Node *node, int i, NodeSet *sources) {
  const Tensor *x = &in->tensors[node->operands[0]], *y = &in->tensors[node->operands[1]];
  if (node->kind == NODE_FILL) return (uint32_t)node->constant;
  if (node->kind == NODE_MATMUL) {
    int width = in->p->values[node->results[0]].shape.sizes[1];
    uint32_t sum = 0;
    for (int k = 0; k < width; k++)
      sum += readElement(x, i / width * width + k, sources) * readElement(y, k * width + i % width, sources);
    return sum;
  }
  uint32_t a = readElement(x, i, sources);
  if (node->kind == NODE_CALL_OUT) {
    addSources(&in->outcome->live, sources);
    return callOutElement(&in->outcome->calls, node->number, a);
  }
  uint32_t b = readElement(y, i, sources);
  return node->kind == NODE_ADD ? a + b : node->kind == NODE_MUL ? a * b : (int32_t)a < (int32_t)b ? b : a;
}

static void runBlock(Interpreter *in, const Block *block);

static void runControlFlow(Interpreter *in, const Node *node) {
  const Cell *condition = in->tensors[node->operands[0]].cells[0];
  require(condition);
  const Block *block = node->blocks[node->kind == NODE_WHILE || condition->value % 2 == 0];
  if (node->kind == NODE_WHILE) pass(in, node->resultCount, node->operands, block->arguments);
  for (int i = 0; i < (node->kind == NODE_IF ? 1 : node->constant); i++) {
    runBlock(in, block);
    if (node->kind == NODE_WHILE) pass(in, node->resultCount, block->yielded, block->arguments);
  }
  pass(in, node->resultCount, node->kind == NODE_IF ? block->yielded : block->arguments, node->results);
  NodeSet own = setOf(node);
  for (int i = 0; i < node->resultCount; i++)
    addSources(&in->tensors[node->results[i]].cells[0]->sources, &own);
}

static void runNode(Interpreter *in, const Node *node) {
  Tensor *result = &in->tensors[node->results[0]], *x = &in->tensors[node->operands[0]];
  int count = elementsOf(in->p->values[node->results[0]].shape);
  if (node->kind == NODE_VIEW) {
    result->count = count;
    result->views = setOf(node);
    addSources(&result->views, &x->views);
    for (int i = 0; i < count; i++) result->cells[i] = x->cells[node->terms[i].from];
  } else if (node->kind == NODE_WRITE) {
    copy(in, result, &in->tensors[node->operands[1]], node);
    for (int i = 0; i < count; i++) {
      require(x->cells[i] && result->cells[i]);
      *x->cells[i] = *result->cells[i];
      addSources(&x->cells[i]->sources, &x->views);
    }
    *result = *x;
  } else if (node->kind == NODE_LINEAR) {
    allocate(in, result, count, node);
    for (const Term *term = node->terms; term < node->terms + node->termCount; term++)
      result->cells[term->to]->value += readElement(&in->tensors[node->operands[term->operand]], term->from,
                                                    &result->cells[term->to]->sources);
  } else {
    allocate(in, result, count, node);
    for (int i = 0; i < count; i++)
      result->cells[i]->value = computeElement(in, node, i, &result->cells[i]->sources);
  }
}

static void runBlock(Interpreter *in, const Block *block) {
  for (int i = 0; i < block->nodeCount; i++)
    if (block->nodes[i]->kind != NODE_TEXT)
      (block->nodes[i]->blocks[1] ? runControlFlow : runNode)(in, block->nodes[i]);
}

static void observe(Interpreter *in, int value, uint32_t *elements) {
  for (int i = 0; i < in->tensors[value].count; i++)
    elements[i] = readElement(&in->tensors[value], i, &in->outcome->live);
}

void interpret(const Program *p, Outcome *outcome) {
  Interpreter *in = calloc(1, sizeof *in);
  require(in);
  in->p = p;
  in->outcome = outcome;
  for (int i = 0; i < p->inputCount; i++) {
    allocate(in, &in->tensors[i], elementsOf(p->values[i].shape), NULL);
    for (int j = 0; j < in->tensors[i].count; j++) in->tensors[i].cells[j]->value = outcome->inputs[i][j];
  }
  runBlock(in, &p->body);
  for (int i = 0; i < p->inputCount; i++) observe(in, i, outcome->inputs[i]);
  for (int i = 0; i < p->body.yieldedCount; i++) observe(in, p->body.yielded[i], outcome->outputs[i]);
  for (Memory *memory = in->memory; memory; memory = in->memory) {
    in->memory = memory->earlier;
    free(memory);
  }
  free(in);
}
