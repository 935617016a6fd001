// The stages of a compilation that compiling, explaining and exporting share.
#pragma once

#include "capi/handles.h"

#include <fuse-mlir/export.h>

typedef struct {
  FuseGraph *graph;
  FuseCompileOptions options;
  Arena *arena;
  MlirOperation module;    ///< A snapshot of the graph, in which only its function is public.
  MlirOperation tunedCopy; ///< The one that the tuner lowers, if it ran.
  Target target;
  MlirAttribute interface;
  Listings listings;
  Objects objects; ///< Disposed of at the end, unless they have been taken.
} Compilation;

/// Checks the options, fills in the module and the target, and calls `work`. `c` has its graph, and may have
/// an arena that outlasts the call; otherwise it gets one that does not.
FuseStatus *runCompilation(Compilation *c, const FuseCompileOptions *options,
                           FuseStatus *(*work)(Compilation *c));

/// In schedules.c.
FuseStatus *addSchedules(Compilation *c);
/// Runs the passes, and fills in the interface and the listings.
FuseStatus *lowerModule(Compilation *c);
/// Takes the status of generating code, and writes the listings.
FuseStatus *finishCode(Compilation *c, FuseStatus *status);
/// In names.c. Names the buffers of a program that was just read: as `given` does, or else as the graph does.
FuseStatus *nameTensors(Arena *arena, const FuseGraph *graph, const FuseExportOptions *given,
                        RunProgram *program);
/// For a function that no pass took.
FuseStatus *notAFunction(const FuseGraph *graph);
