// What consumes a tile of sums: in loops of its own over scratch space, or straight from the registers.
#pragma once

#include "pipeline/schedule/strategy.h"

enum { FROM_SCRATCH, FROM_REGISTERS };
#define EPILOGUE_KNOB {"epilogue", WORDS("scratch", "registers")}

/// Returns null, or why the program's results cannot be stored from vectors of `sum` along the columns.
const char *whyNotFromRegisters(const Program *p, Term sum, ExprList columns, bool *isCheap);
/// Sets the knob, unless there is a `refusal`. Returns null, or why its value is not legal.
const char *completeEpilogue(const Program *p, Schedule *s, int knob, const char *refusal, bool isWanted);

/// Adds the nests for stores over two loops, as vectors along the one on which they are contiguous.
void nestEpilogue(Program *p, Phase *phase, NestList *nests, StoreList stores, Expr row, Expr column);
