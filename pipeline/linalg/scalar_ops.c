#include "pipeline/linalg/scalar_ops.h"

#include "dialect/support/arena.h"

#include <stdlib.h>
#include <string.h>

enum { SIMPLE = 1, DIVISION = 12, INLINED = 16, LIBRARY = 60, LANE_BY_LANE = 150 };

#define OP(name, cost) {name, cost, NULL, NULL}
#define CALL(name, cost, accuracy) {"math." name, cost, name, accuracy}

/// Sorted by name.
static const ScalarOp SCALAR_OPS[] = {
    OP("arith.addf", SIMPLE),
    OP("arith.addi", SIMPLE),
    OP("arith.andi", SIMPLE),
    OP("arith.bitcast", 0),
    OP("arith.ceildivsi", LANE_BY_LANE),
    OP("arith.ceildivui", LANE_BY_LANE),
    OP("arith.cmpf", SIMPLE),
    OP("arith.cmpi", SIMPLE),
    OP("arith.constant", 0),
    OP("arith.divf", DIVISION),
    OP("arith.divsi", LANE_BY_LANE),
    OP("arith.divui", LANE_BY_LANE),
    OP("arith.extf", SIMPLE),
    OP("arith.extsi", SIMPLE),
    OP("arith.extui", SIMPLE),
    OP("arith.floordivsi", LANE_BY_LANE),
    OP("arith.fptosi", SIMPLE),
    OP("arith.fptoui", SIMPLE),
    OP("arith.index_cast", 0),
    OP("arith.index_castui", 0),
    OP("arith.maximumf", 3),
    OP("arith.maxnumf", 3),
    OP("arith.maxsi", SIMPLE),
    OP("arith.maxui", SIMPLE),
    OP("arith.minimumf", 3),
    OP("arith.minnumf", 3),
    OP("arith.minsi", SIMPLE),
    OP("arith.minui", SIMPLE),
    OP("arith.mulf", SIMPLE),
    OP("arith.muli", 2),
    OP("arith.negf", SIMPLE),
    OP("arith.ori", SIMPLE),
    OP("arith.remf", LIBRARY),
    OP("arith.remsi", LANE_BY_LANE),
    OP("arith.remui", LANE_BY_LANE),
    OP("arith.select", SIMPLE),
    OP("arith.shli", SIMPLE),
    OP("arith.shrsi", SIMPLE),
    OP("arith.shrui", SIMPLE),
    OP("arith.sitofp", SIMPLE),
    OP("arith.subf", SIMPLE),
    OP("arith.subi", SIMPLE),
    OP("arith.truncf", 3),
    OP("arith.trunci", SIMPLE),
    OP("arith.uitofp", SIMPLE),
    OP("arith.xori", SIMPLE),
    OP(DOT_PRODUCT, SIMPLE),
    OP(JOIN_HALVES, SIMPLE),
    OP(LANE_OF, SIMPLE),
    OP(GREATER_NUMBER, SIMPLE),
    OP(LOOSE_MAXIMUM, 3),
    OP(LOOSE_MINIMUM, 3),
    OP(MULTIPLY_ADD, SIMPLE),
    OP(WIDEN_PAIR, SIMPLE),
    OP(ZIP_LANES, SIMPLE),
    OP("math.absf", SIMPLE),
    OP("math.absi", SIMPLE),
    CALL("acos", LIBRARY, "u10"),
    CALL("acosh", LIBRARY, "u10"),
    CALL("asin", LIBRARY, "u10"),
    CALL("asinh", LIBRARY, "u10"),
    CALL("atan", LIBRARY, "u10"),
    CALL("atan2", LIBRARY, "u10"),
    CALL("atanh", LIBRARY, "u10"),
    CALL("cbrt", LIBRARY, "u10"),
    OP("math.ceil", 2),
    OP("math.copysign", SIMPLE),
    CALL("cos", LIBRARY, "u35"),
    CALL("cosh", LIBRARY, "u10"),
    CALL("erf", INLINED + DIVISION, "u10"),
    CALL("erfc", LIBRARY, "u15"),
    CALL("exp", INLINED, "u10"),
    CALL("exp2", INLINED, "u10"),
    CALL("expm1", 2 * INLINED, "u10"),
    OP("math.floor", 2),
    OP("math.fma", SIMPLE),
    CALL("log", 2 * INLINED, "u10"),
    CALL("log10", LIBRARY, "u10"),
    CALL("log1p", 2 * INLINED + DIVISION, "u10"),
    CALL("log2", 2 * INLINED, "u10"),
    {"math.powf", 2 * LIBRARY, "pow", "u10"},
    OP("math.round", 4),
    OP("math.roundeven", 2),
    OP("math.rsqrt", 3 * DIVISION),
    CALL("sin", LIBRARY, "u35"),
    CALL("sinh", LIBRARY, "u10"),
    OP("math.sqrt", 2 * DIVISION),
    CALL("tan", LIBRARY, "u10"),
    CALL("tanh", INLINED + DIVISION, "u10"),
    OP("math.trunc", 2),
};

static int compareNames(const void *name, const void *op) {
  return strcmp(name, ((const ScalarOp *)op)->name);
}

const ScalarOp *findScalarOp(const char *name) {
  return bsearch(name, SCALAR_OPS, LENGTH(SCALAR_OPS), sizeof *SCALAR_OPS, compareNames);
}
