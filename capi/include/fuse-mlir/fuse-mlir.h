// The whole C API of fuse-mlir.
#pragma once

#include "cache.h"
#include "executable.h"
#include "explain.h"
#include "export.h"
#include "graph.h"
#include "lazy.h"
#include "nodes.h"
#include "types.h"

#include <fuse-mlir/ops.h>
