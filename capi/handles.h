// What the opaque handles of the API hold.
#pragma once

#include "dialect/builder.h"
#include "dialect/frozen.h"
#include "jit/jit.h"
#include "jit/runtime/executable.h"
#include "jit/store.h"

#include <fuse-mlir/executable.h>
#include <stdio.h>

/// A branch or a loop that is being built. No op holds its blocks yet.
typedef struct {
  bool isLoop;
  ValueList operands;
  MlirBlock blocks[2]; ///< The second is null while the first is open.
  MlirLocation origin;
  MlirAttribute sequence, strictTags;
} OpenOp;

struct FuseGraph {
  MlirContext context;
  MlirOperation module;
  const char *function;
  Arena *arena;
  ExprPool *pool;
  FuseStatus *error; ///< The first failure in building.

  /// Errors that MLIR has emitted and no status has taken yet.
  FILE *diagnostics;
  char *diagnosticText;
  size_t diagnosticLength;

  /// For fuseGraphUseArgumentNames.
  struct {
    MlirOperation function;
    MlirAttribute namedArguments;
  } parsed;

  /// The `fuse.graph` that is being built, which has no return yet; null if the graph was parsed.
  MlirOperation body;
  ValueList outputs;
  TypeList outputTypes;
  LIST(Field) hints;
  Positions frozen;
  LIST(MlirLocation) origins; ///< For each open scope, its origin with those of the outer ones.
  int nodeCount;

  MlirBlock fresh; ///< Holds the nodes of one addition.
  LIST(OpenOp) openOps;
  LIST(MlirBlock) abandoned; ///< Kept so that the caller's values do not dangle.
  MlirAttribute sequence;
  AttributeList regions, openRegions; ///< The tags of strict regions.
  int placeholderCount;               ///< How many are not resolved.

  /// What the tuner last found, and for which module and options.
  MlirAttribute winners;
  Digest tunedKey;
};

// In context.c.

/// A graph with a context and no module yet.
FuseStatus *createGraph(FuseGraph **result);
/// A status with the errors that MLIR has emitted since the last such call.
FuseStatus *takeDiagnostics(FuseGraph *graph, FuseStatusCode code);
/// Replaces a failure by those errors, if there are any.
FuseStatus *withDiagnostics(FuseGraph *graph, FuseStatus *status);

// In graph.c.

/// A copy of the failure in building, or a status for a block, a region or a placeholder that is open; or
/// null.
FuseStatus *whyUnfinished(const FuseGraph *graph);
/// Where nodes are added.
MlirBlock openBlock(const FuseGraph *graph);
/// Null outside strict regions.
MlirAttribute openStrictTags(const FuseGraph *graph);

/// A whole module with the graph as it is now, which the caller destroys.
MlirOperation snapshotGraph(FuseGraph *graph, Arena *arena);

/// One call that adds to a graph.
typedef struct {
  FuseGraph *graph;
  Builder b;
  const void *request;
  FuseValue *results;
} Addition;

/// Runs `add` unless building has failed, with the current origin or one named after `target`.
/// `results` stay null unless `add` sets them.
void addToGraph(FuseGraph *graph, const char *target, void (*add)(Addition *), const void *request,
                FuseValue *results, int resultCount);
FuseValue addOneValue(FuseGraph *graph, const char *target, void (*add)(Addition *), const void *request);
/// Keeps the failure, with the origin, and returns false.
bool failAddition(Addition *a, const char *format, ...) __attribute__((format(printf, 2, 3)));

/// Verifies an op that the addition has made, and erases it if it is malformed.
bool checkAddition(Addition *a, MlirOperation op);

/// Each of these checks what the caller passed.
bool takeValues(Addition *a, FuseValues given, ValueList *values);
bool takeSizes(Addition *a, FuseSizes given, ExprList *sizes);
bool takeOrigin(Addition *a, const FuseOrigin *given, MlirLocation *origin);
bool takeDType(Addition *a, int64_t given, DType *dtype);
bool takeType(Addition *a, const FuseType *given, ValueType *type);

// In text.c.

typedef struct {
  FuseWriteFunction write;
  void *user;
} Writer;
void writeModule(Writer writer, MlirOperation module, bool withOrigins);
