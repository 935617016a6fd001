// --explain and --profile.
#pragma once

#include "program.h"

/// Prints the explanation. For a profile, `program` has been bound and has run once; otherwise it is unused.
void printExplanation(FuseGraph *graph, const Options *options, const Program *program);
