// Lays out a contraction's right operand, or the parts that it is computed from, in panels.
#pragma once

#include "pipeline/arrange/arrange.h"
#include "pipeline/linalg/trace.h"

/// Some of an operand's dimensions, in an order.
typedef struct {
  int count;
  int dims[MAX_RANK];
} Dims;

/// A packed tensor is `[batches..., panel, steps..., column]`, with zeros after the last column. The steps
/// come in the order in which the left operand has them in memory.
typedef struct {
  Arranger *r;
  const ContractionOp *product;
  Shape whole; ///< Of the operand.
  Dims kept;   ///< The batches, and then the steps.
  int batchCount;
  int lastStep; ///< The last of those dimensions.
  Dims columns;
  Shape across; ///< Of the columns.
  int64_t nr;
} Panels;

/// False if a packed tensor would have too many dimensions.
bool planPanels(Arranger *r, const ContractionOp *product, Panels *panels);

/// For codes of a byte. One row then reads a single long stream, and tasks of many rows widen
/// half a panel at a time.
void widenPanels(Panels *panels);

/// What one packed tensor holds.
typedef struct Part {
  /// Builds its value for an element of the operand.
  MlirValue (*build)(const struct Part *part, Nest *nest, const Expr *index);
  const void *data;
  MlirType type;
  LoopSet dims; ///< Of the operand: those that it varies with.
  int64_t run;  ///< It is the same for so many of the last steps.
  /// If above 1, so many of the last steps lie together. Fields are never negative, and share an i32, from
  /// its low bits up. Neighbours are elements of a last dimension.
  int64_t fields, neighbours;
} Part;

/// Stores the part, and returns its value for the element that `view` is at.
MlirValue packPart(const Panels *panels, const Part *part, Nest *view);
Nest beginView(const Panels *panels);
/// Has the contraction read the view.
MlirOperation finishView(const Panels *panels, Nest *view, MlirValue element);

/// Replaces the operand by a view of a packed copy.
void packPanels(const Panels *panels);
/// In recoding.c. The same for the sources of a frozen operand that is decoded. False if that saves nothing.
bool packDecoder(Panels *panels);
