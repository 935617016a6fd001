// The pages that machine.c chooses among.
#pragma once

#include "pipeline/machine/machine.h"

extern const Family INTEL, ZEN, ARM_TWO_PIPES, ARM_FOUR_PIPES;
