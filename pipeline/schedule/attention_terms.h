// Recognizes attention, in the one form that fuse-match-attention gives it.
#pragma once

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/terms/tiling.h"

#define MAXIMUM LOOSE_MAXIMUM
#define SUM "arith.addf"

/// `weighted = sum(weight * value)`, where `weight = exp(score - shift)`, `shift` is the greatest score
/// unless that is minus infinity, and `score` follows from `product = sum(query * key)`.
typedef struct {
  Program *p;
  Term weighted, total, greatest, product;
  Term value, shift, score, query, key;
  ExprList outer;          ///< The shared loops but for the features.
  Expr row;                ///< The one of those over the queries, or the constant 0.
  ExprList keys, features; ///< `features` are those of the values.
} AttentionTerms;

bool findAttention(Program *p, AttentionTerms *a);
