// A kernel's arithmetic as a graph of scalar terms over loops.
//
// Terms are shared, so equal work is done once, and each knows the loops that it varies with, so it is
// emitted at the outermost level that binds them. Scheduling is substitution: a loop is split, merged
// or unrolled by rewriting the terms. A 16-bit float is held as its bits, in an i16.
#pragma once

#include "dialect/builder.h"
#include "pipeline/linalg/intervals.h"
#include "pipeline/linalg/packing.h"

/// Memory that a kernel reads or writes: an argument, or a piece of the thread's scratch space.
typedef struct {
  MlirType element;
  int argument;
  Expr scratchOffset; ///< In bytes; null for an argument.
  Expr length;        ///< Of an argument: the elements that can be read, if that is known.
  bool hasSlack;      ///< A whole vector can be read or written at any element, so a tail needs no mask.
  Packing packing;
  int64_t run;      ///< If set, a load gives a vector of so many elements, for LANE_OF.
  LoopSet refilled; ///< Loops that give scratch space new contents, so that no load may leave them.
} Buffer;

typedef enum {
  TERM_CONSTANT,
  TERM_INDEX,     ///< `expr` as an i64.
  TERM_CONDITION, ///< `expr >= 0`.
  TERM_LOAD,      ///< `buffer[expr]` where its one operand holds, and 0 elsewhere.
  TERM_OP,        ///< The op `name`, with `detail` as its predicate.
  TERM_COMBINE,   ///< The op `name` as a step of a reduction.
  TERM_REDUCE,    ///< Its operand, combined by `name` over the loops `over`.
  TERM_CHECK,     ///< Reports failure number `detail` where its operand holds.
  TERM_AFTER,     ///< Its first operand, once the second, a check, has been made.
  TERM_SCAN,      ///< Its operand, combined by `name` over a store's own loops so far. `expr` is the store's
                  ///< offset.
  /// Only a store's value: its first operand, which is stored at `expr` where the second holds, and is
  /// combined by `name`, if that is set, with what is there.
  TERM_UPDATE,
} TermKind;

typedef const struct TermNode *Term;
typedef LIST(Term) TermList;

struct TermNode {
  TermKind kind;
  int detail, count;
  MlirType type;
  const char *name;
  MlirAttribute constant;
  Expr expr;
  const Buffer *buffer;
  Term operands[3];
  ExprList over;
  LoopSet loops;
  int level;         ///< The longest chain of reductions within it.
  bool hasShortNans; ///< A float whose NaNs, if any, have no bits beyond those of a bf16.
  bool hasCheck;     ///< Computing it makes a check.
  Interval values;
  Term scan; ///< The TERM_SCAN that it is, or is computed from; or null.
  MlirLocation origin;
};

typedef struct {
  Arena *arena;
  ExprPool *exprs;
  MlirContext context;
  Interner shared;
  MlirLocation origin; ///< Stamped on new terms.
  Term always, never;
  bool keepsNegativeZero; ///< Sums start from -0, which changes no value, and not from 0.
} Terms;

Terms termsCreate(ExprPool *exprs, MlirLocation origin);

Term termConstant(Terms *t, MlirAttribute value);
Term termInteger(Terms *t, MlirType type, int64_t value);
Term termReal(Terms *t, MlirType type, double value);
Term termZero(Terms *t, MlirType type);
Term termIndex(Terms *t, Expr index);
Term termCondition(Terms *t, Expr value);
Term termLoad(Terms *t, const Buffer *buffer, Expr offset, Term guard);
Term termOp(Terms *t, const char *name, MlirType type, int predicate, int count, const Term *operands);
Term termConvert(Terms *t, const char *name, MlirType type, Term x);
Term termBinary(Terms *t, const char *name, Term x, Term y);
/// The same with a constant.
Term termWith(Terms *t, const char *name, Term x, int64_t y);
Term termAnd(Terms *t, Term x, Term y);
Term termNot(Terms *t, Term x);
Term termSelect(Terms *t, Term condition, Term x, Term y);
Term termCombine(Terms *t, const char *name, Term x, Term y);
Term termReduce(Terms *t, const char *name, Term element, ExprList over);
Term termCheck(Terms *t, Term fails, int number);
Term termAfter(Terms *t, Term value, Term check);
Term termScan(Terms *t, const char *name, Term element, Expr offset);
Term termUpdate(Terms *t, const char *name, Term value, Term guard, Expr offset);

/// The value that changes no result of the combiner `name`.
Term termIdentity(Terms *t, const char *name, MlirType type);
/// The term's value as an index.
Expr termAsIndex(Terms *t, Term index);

bool termIs(Term term, const char *name);
/// Whether it is a sum or a product of floats over loops, whose value depends on their order.
bool roundsAsItGoes(Term term);
/// The cost of the term alone, as in scalar_ops.h.
double termCost(Term term);

/// The terms that `term` is computed from, with those inside its index.
TermList termInputs(Arena *arena, Term term);
/// Adds `root` and all that it is computed from, inputs first, unless `seen` has them.
void collectTerms(Arena *arena, Term root, Table *seen, TermList *terms);

static inline LoopSet bitOf(Expr loop) { return loopBit((int)loop->value); }
static inline Expr extentOf(Expr loop) { return loop->operands[0]; }
LoopSet bitsOf(ExprList loops);
bool sameLoops(ExprList a, ExprList b);

/// Replaces loops by expressions, and terms by others.
typedef struct {
  Terms *terms;
  LoopSet replaced;
  Expr byLoop[MAX_LOOPS];
  ExprList parts[MAX_LOOPS]; ///< The loops that take a replaced loop's place in lists.
  bool freeOnly;             ///< Leave alone the reductions that count with the one replaced loop themselves.
  Table done;                ///< From a term to what it becomes. Callers may add to it beforehand.
} Rewriter;

Rewriter *rewriterCreate(Terms *t);
void replaceLoop(Rewriter *r, Expr loop, Expr value, int partCount, const Expr *parts);
Term rewriteTerm(Rewriter *r, Term term);
Expr rewriteExpr(Rewriter *r, Expr e);
ExprList rewriteLoops(Rewriter *r, ExprList loops);
