#include "jit/runtime/lateness.h"

/// The waiting that a team is forgiven at most, and after a pause; and the lengths of pauses.
enum { MOST_CREDIT = 20000000, FIRST_CREDIT = 2000000, SHORTEST_PAUSE = 20000000, LONGEST_PAUSE = 640000000 };
/// A large team loses less than this to its barrier and to uneven tasks, and more to a thread with no core.
enum { LATE = 250000 };

int teamSize(TeamRecord *record, int threads, int64_t (*now)(void)) {
  if (record->size && now() >= record->pauseEnd) record->size = 0;
  return record->size && record->size < threads ? record->size : threads;
}

void judgeTeam(TeamRecord *record, const TeamRun *run) {
  int smaller = run->team - (run->team + 7) / 8;
  int64_t turns = (run->tasks + smaller - 1) / smaller;
  int64_t lost = run->end - run->start - (int64_t)((double)turns * run->pace);
  int64_t least = record->size ? MOST_CREDIT - FIRST_CREDIT : 0;
  if (lost > 0 && lost < LATE && smaller > 1) return;
  record->debt = record->debt + lost > least ? record->debt + lost : least;
  if (!record->debt) record->pause = 0;
  if (record->debt <= MOST_CREDIT) return;
  record->pause = !record->pause                  ? SHORTEST_PAUSE
                  : record->pause < LONGEST_PAUSE ? 2 * record->pause
                                                  : LONGEST_PAUSE;
  record->pauseEnd = run->end + record->pause;
  record->size = smaller;
  record->debt = MOST_CREDIT - FIRST_CREDIT;
}
