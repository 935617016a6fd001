#include "program.h"

static void printValues(const Program *p, FILE *file, int count, const int *values, bool names, bool types) {
  for (int i = 0; i < count; i++) {
    fprintf(file, "%s", i ? ", " : "");
    if (names) fprintf(file, "%%v%d%s", values[i], types ? ": " : "");
    if (types) fprintf(file, "%s", p->values[values[i]].type);
  }
}

static void printTyped(const Program *p, FILE *file, int count, const int *values) {
  printValues(p, file, count, values, true, false);
  fprintf(file, "%s", count ? " : " : "");
  printValues(p, file, count, values, false, true);
}

static void printBlock(Program *p, FILE *file, const Block *block, const char *terminator);

static void printLoopTest(const Program *p, FILE *file, const Node *node) {
  int n = node->number;
  fprintf(file, "^test(");
  for (int i = 0; i < node->resultCount; i++)
    fprintf(file, "%s%%a%d_%d: %s", i ? ", " : "", n, i, p->values[node->results[i]].type);
  fprintf(file, "):\n%%more%d = fuse.lt %%a%d_0, %%limit%d : (%s, i64) -> !fuse.tensor<[], i1>\n", n, n, n,
          p->values[node->results[0]].type);
  fprintf(file,
          "%%limit%d = fuse.constant %d : i64\nfuse.yield %%more%d : !fuse.tensor<[], i1>\n} do {\n^step(", n,
          node->constant, n);
  printValues(p, file, node->resultCount, node->blocks[1]->arguments, true, true);
  fprintf(file, "):\n");
}

static void printControlFlow(Program *p, FILE *file, const Node *node) {
  printValues(p, file, node->resultCount, node->results, true, false);
  fprintf(file, "%s", node->resultCount ? " = " : "");
  if (node->kind == NODE_IF) {
    fprintf(file, "fuse.if %%c%d : i1", node->constant);
  } else {
    fprintf(file, "fuse.while(");
    printTyped(p, file, node->operandCount, node->operands);
    fprintf(file, ")");
  }
  fprintf(file, "%s", node->resultCount ? " -> " : "");
  printValues(p, file, node->resultCount, node->results, false, true);
  fprintf(file, " attributes {sequence = %d} {\n", node->number);
  if (node->kind == NODE_WHILE) printLoopTest(p, file, node);
  else printBlock(p, file, node->blocks[0], "yield");
  fprintf(file, "%s", node->kind == NODE_IF ? "} else {\n" : "");
  printBlock(p, file, node->blocks[1], "yield");
  fprintf(file, "}");
}

/// Some runs of nodes are strict regions that are not checked, which changes how they are fused.
static void printBlock(Program *p, FILE *file, const Block *block, const char *terminator) {
  const Node *shuffled[MAX_NODES] = {0};
  int regionLength = randomBelow(p, 3) ? 0 : 2 + randomBelow(p, 10);
  for (int i = 0; i < block->nodeCount; i++) {
    int place = randomBelow(p, i + 1);
    shuffled[i] = shuffled[place];
    shuffled[place] = block->nodes[i];
  }
  for (const Node *const *item = shuffled; *item; item++) {
    const Node *node = *item;
    if (node->blocks[1]) {
      printControlFlow(p, file, node);
    } else {
      fprintf(file, "%s {%s ", node->head, node->attributes);
      if (regionLength)
        fprintf(file, "fuse.strict = [{id = %d, at = loc(\"region\"), unchecked}], ",
                node->number / regionLength);
      fprintf(file, "sequence = %d} %s", node->number, node->tail);
    }
    fprintf(file, " loc(\"n%d\")\n", node->number);
  }
  fprintf(file, "fuse.%s ", terminator);
  printTyped(p, file, block->yieldedCount, block->yielded);
  fprintf(file, "\n");
}

void printProgram(Program *p, FILE *file) {
  fprintf(file, "fuse.graph @main(");
  printValues(p, file, p->inputCount, (int[]){0, 1, 2}, true, true);
  fprintf(file, ") -> (");
  printValues(p, file, p->body.yieldedCount, p->body.yielded, false, true);
  fprintf(file, ") {\n");
  printBlock(p, file, &p->body, "return");
  fprintf(file, "}\n");
}
