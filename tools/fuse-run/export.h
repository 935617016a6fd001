// --export.
#pragma once

#include "options.h"

void exportGraph(FuseGraph *graph, const Options *options);
