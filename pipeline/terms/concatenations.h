// Cuts loops where a concatenation changes its source, so that each piece reads one.
#pragma once

#include "pipeline/terms/program.h"

/// The pieces have been simplified.
ProgramList cutConcatenations(Program p);
