// Follows scalars through the bodies of structured ops, and builds them again in a nest. Patterns that are
// matched this way do not depend on views, or on how a formula is divided among ops.
#pragma once

#include "pipeline/linalg/analysis.h"

/// One iteration of an op.
typedef struct {
  const Structured *s;
  Expr byLoop[MAX_NEST_LOOPS];
} Visit;

/// A scalar of the op's body, or from outside it, in that iteration.
typedef struct {
  MlirValue value;
  const Visit *at;
} Place;

/// The op's own loops stand for themselves.
const Visit *visitOf(const Structured *s);
/// The iteration that gives the element. Its reduced loops are null.
Visit *visitAt(const Structured *s, const Access *element);
/// The same iteration after a change of the loops that it is written in.
const Visit *rebindVisit(const Visit *visit, const Expr *byLoop);

static inline Place operandPlace(Place p, int operand) {
  return (Place){operandAt(definerOf(p.value), operand), p.at};
}

/// Whether the scalar is simply an element of a tensor, and then which.
bool accessOf(Analysis *a, Place p, Access *element);
/// Moves from an element to the scalar that a pointwise op yields for it. False if there is no such op.
bool stepBack(Analysis *a, Place *p);
/// Steps back as far as it can.
Place resolve(Analysis *a, Place p);
/// Resolves `*p`, and says whether the op `name` then computes it.
bool resolvesTo(Analysis *a, Place *p, const char *name);
/// Whether the scalar is this constant.
bool resolvesToReal(Analysis *a, Place p, double value);
/// True only if the two are always equal.
bool samePlace(Analysis *a, Place p, Place q);
/// The loops of the visit's indices that the scalar may vary with, within its own op.
LoopSet loopsOfPlace(Analysis *a, Place p);

/// What one iteration's scalars have become in a nest.
typedef struct Replay {
  Analysis *a;
  Nest *nest;
  const Visit *at;
  Table built;
  /// If set, it may give a value for an element of a tensor, in place of a read.
  MlirValue (*read)(struct Replay *r, Place p, const Access *element);
  void *data;
} Replay;

/// Starts with the body's assertions.
Replay beginReplay(Analysis *a, Nest *nest, const Visit *at);
/// The value must not depend on an accumulator.
MlirValue replay(Replay *r, MlirValue value);
MlirValue replayPlace(Analysis *a, Nest *nest, Place p);
