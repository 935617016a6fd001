// Gives each part of a program a schedule, and builds its phases.
#pragma once

#include "pipeline/schedule/strategy.h"

/// A program that takes one schedule. If that splits it, the programs that it gives are the next parts.
typedef struct {
  Program program;
  int firstStrategy; ///< The least position in STRATEGIES that a guess may take.
  Schedule schedule;
  int end; ///< The position after those that it is split into.
} Part;

typedef struct {
  AttributeList given; ///< For the first parts; the others are guessed.
  LIST(Part) parts;
  PhaseList phases;
  const char *refusal; ///< If set, why the schedule that was given for the next part is not legal.
} Selection;

/// The programs that each take a first schedule.
ProgramList piecesOf(Program program);
Schedule guessSchedule(Program piece);

/// These add to the selection, unless it has a refusal.
void scheduleProgram(Selection *selection, Program program);
/// `schedule` may lack knobs, and even a strategy.
void schedulePart(Selection *selection, Program program, int firstStrategy, Schedule schedule);
