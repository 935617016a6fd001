// The pages that machine.c chooses among.
#pragma once

#include "pipeline/machine/machine.h"

extern const Family INTEL, ZEN, ZEN4, ARM_TWO_PIPES, ARM_FOUR_PIPES;
/// Up to one with no name.
extern const DotInstruction INTEGER_DOTS[];
