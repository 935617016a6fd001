// The start of a compilation, which explaining and exporting share with it.
#pragma once

#include "capi/handles.h"

/// Copies and checks the options, and reports any failure in building the graph.
FuseStatus *readCompileOptions(const FuseGraph *graph, const FuseCompileOptions *given,
                               FuseCompileOptions *options);
/// Leaves only the graph's function public in `module`, which is a snapshot of it, and sets the target.
FuseStatus *prepareModule(FuseGraph *graph, Arena *arena, const FuseCompileOptions *options,
                          MlirOperation module, Target *target);
/// For a function that no pass took.
FuseStatus *notAFunction(const FuseGraph *graph);
