// What the strategies for attention share. A task goes over the keys in blocks, and keeps for each of its
// queries the greatest score so far, the total of the weights and the weighted sums. When the greatest score
// rises, the other two are scaled down. Only one block's scores are ever in memory.
#pragma once

#include "pipeline/schedule/attention_terms.h"
#include "pipeline/schedule/strategy.h"

/// The knobs that both have.
enum { KEYS, QUERIES, SKIP, OWN_KNOBS };
#define SKIP_KNOB [SKIP] = {"skip", YES_OR_NO, .changesRounding = true}

typedef struct {
  AttentionTerms is;
  Program *p;
  Phase *phase;
  Block queries, block;
  int64_t width; ///< The queries of a task.
  bool areQueriesLanes;
  Buffer *scores, *sums, *state;
} Attention;

/// The rows of `state`.
enum { GREATEST, TOTAL, NEXT_GREATEST, DECAY, STATE_ROWS };

/// Sets SKIP, if a mask that is data hides keys. Returns null, or why the keys cannot be cut into blocks.
const char *completeBlocks(Program p, Schedule *s, Attention *a);
/// Cuts the queries and the keys into blocks, and adds the nests that start a task. `scoreRows` is the room
/// for keys.
void beginAttention(Attention *a, const Schedule *s, int64_t scoreRows);
/// Adds the loop over blocks around `each`, and the nests that store the results.
void finishAttention(Attention *a, NestList each);

/// Has a rewriter name one query of the task, one key of the block, and one feature; any may be null.
Rewriter *atElement(const Attention *a, Expr query, Expr key, Expr feature);
/// In `scores`, where a row is a key, or in `sums`, where it is a feature.
Expr placeIn(const Attention *a, const Buffer *buffer, Expr row, Expr query);
Term loadAt(const Attention *a, const Buffer *buffer, Expr row, Expr query);
Term stateOf(const Attention *a, int row, Expr query);
void setState(const Attention *a, LoopNest *nest, int row, Expr query, Term value);
/// `exp(score - shift)`, for the shift that goes with `greatest`.
Term weightOf(const AttentionTerms *is, Term score, Term greatest);
/// The score, from the product that the block holds in its place.
Term scoreAt(const Attention *a, Expr query, Expr key);
Term sumOfProducts(Terms *t, Term x, Term y, ExprList steps);
