// OpenMP waits for every thread at the end of a phase. When another process has one of their cores, that
// costs more than the thread gives, and so the team is made smaller for a while. Times are in nanoseconds.
#pragma once

#include <stdint.h>

/// How well a thread's team has served it lately.
typedef struct {
  int64_t debt; ///< By how much waiting has outweighed help.
  int64_t pause, pauseEnd;
  int size; ///< Until the end of the pause; 0 between pauses.
} TeamRecord;

/// One phase.
typedef struct {
  int team;
  int64_t tasks, start, end;
  double pace; ///< The time of a task.
} TeamRun;

/// How many of `threads` should take the next phase. It reads the clock only during a pause.
int teamSize(TeamRecord *record, int threads, int64_t (*now)(void));
void judgeTeam(TeamRecord *record, const TeamRun *run);
