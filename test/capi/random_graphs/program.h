// Random programs with views, writes, call-outs, branches and loops, on tensors of i32, which wrap exactly.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/// For what the test itself relies on.
#define require(holds) ((holds) ? (void)0 : abort())

enum { MAX_DIMS = 3, MAX_ELEMENTS = 600, MAX_VALUES = 512, MAX_NODES = 512, MAX_PASSED = 4, MAX_INPUTS = 3 };

typedef struct {
  int rank, sizes[MAX_DIMS];
} Shape;

typedef struct {
  Shape shape;
  char type[80];
  bool isWritable; ///< No two of its elements share memory.
  bool isStrided;  ///< An input in column-major order.
} Value;

typedef enum {
  NODE_TEXT,   ///< Nothing that the interpreter needs.
  NODE_VIEW,   ///< Element `to` is element `from` of the operand.
  NODE_LINEAR, ///< Element `to` is the sum of its terms.
  NODE_FILL,
  NODE_ADD,
  NODE_MUL,
  NODE_MAXIMUM,
  NODE_MATMUL,
  NODE_WRITE,
  NODE_CALL_OUT,
  NODE_IF,    ///< On whether the operand, of rank 0, is odd.
  NODE_WHILE, ///< Runs `constant` times. The first operand counts.
} NodeKind;

typedef struct {
  int to, operand, from;
} Term;

typedef struct Node Node;

typedef struct {
  Node *nodes[MAX_NODES];
  int nodeCount;
  int arguments[MAX_PASSED], yielded[MAX_PASSED], yieldedCount;
} Block;

struct Node {
  NodeKind kind;
  int number; ///< Its place in the program's order, and its name.
  int operands[MAX_PASSED], operandCount, results[MAX_PASSED], resultCount;
  int constant;
  Term *terms;
  int termCount;
  Block *blocks[2];
  char head[400], attributes[100], tail[400];
};

typedef struct {
  uint64_t state;
  Value values[MAX_VALUES];
  int valueCount, inputCount;
  Node nodes[MAX_NODES];
  int nodeCount;
  Block body;
} Program;

int randomBelow(Program *p, int limit);
int elementsOf(Shape shape);

/// In generate.c.
Program *generateProgram(uint64_t seed);
void freeProgram(Program *p);
/// In print.c. The nodes of each block are shuffled, and have sequence numbers.
void printProgram(Program *p, FILE *file);

// In interpret.c: the program run op by op, with views as pointers.

typedef struct {
  uint64_t words[MAX_NODES / 64];
} NodeSet;

typedef struct {
  uint32_t inputs[MAX_INPUTS][MAX_ELEMENTS], outputs[MAX_PASSED][MAX_ELEMENTS];
  uint32_t calls; ///< A hash of the call-outs that ran, with what they read.
  NodeSet live;   ///< The nodes that some of this depends on.
} Outcome;

/// `outcome` has the inputs.
void interpret(const Program *p, Outcome *outcome);
/// What a call-out does to each element.
uint32_t callOutElement(uint32_t *calls, int id, uint32_t element);
