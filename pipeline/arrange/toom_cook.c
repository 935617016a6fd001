#include "pipeline/arrange/toom_cook.h"

#include <math.h>

/// Where the polynomials are evaluated, besides at infinity. These round less than 0, 1 and 2 do. Opposite
/// points give rows or columns that differ only in signs, and so share their work.
static const double POINTS[][MAX_SIDE - 1] = {[2] = {0, 1, -1}, [4] = {0, 0.625, -0.625, 1.5, -1.5}};

Transforms transformsFor(bool isLarge) {
  int outputs = isLarge ? 4 : 2;
  int side = outputs + TAPS - 1, finite = side - 1;
  const double *points = POINTS[outputs];
  Transforms t = {{side, TAPS, {{0}}}, {side, side, {{0}}}, {outputs, side, {{0}}}};
  for (int i = 0; i < side; i++) {
    double *polynomial = t.input.at[i], value = 1;
    polynomial[0] = 1;
    for (int root = 0; root < finite; root++) {
      if (root == i) continue;
      for (int k = finite; k >= 0; k--)
        polynomial[k] = (k ? polynomial[k - 1] : 0) - points[root] * polynomial[k];
      if (i < finite) value *= points[i] - points[root];
    }
    for (int k = 0; k < TAPS; k++)
      t.weights.at[i][k] = i < finite ? pow(points[i], k) / value : k == TAPS - 1;
    for (int k = 0; k < outputs; k++) t.output.at[k][i] = i < finite ? pow(points[i], k) : k == outputs - 1;
  }
  return t;
}

/// `sum` may be null.
static MlirValue addMultiple(Builder *b, MlirValue sum, MlirValue x, double factor) {
  if (sum.ptr && fabs(factor) == 1) return buildBinary(b, factor > 0 ? "arith.addf" : "arith.subf", sum, x);
  if (factor == 1) return x;
  MlirValue constant = buildReal(b, typeOf(x), factor);
  return sum.ptr ? buildValue(b, "math.fma", typeOf(x), VALUES(x, constant, sum))
                 : buildBinary(b, "arith.mulf", x, constant);
}

/// The values times a row, over `unit`. It starts from a factor of 1 if there is one.
static MlirValue combine(Builder *b, const double *row, double unit, const MlirValue *values) {
  int first = 0;
  for (int k = 0; k < MAX_SIDE; k++)
    if (row[k] != 0 && row[first] != unit) first = k;
  MlirValue sum = addMultiple(b, (MlirValue){0}, values[first], row[first] / unit);
  for (int k = 0; k < MAX_SIDE; k++)
    if (k != first && row[k] != 0) sum = addMultiple(b, sum, values[k], row[k] / unit);
  return sum;
}

/// Where two neighbouring columns differ only in signs, puts the sum and the difference of their values for
/// them.
static void pairColumns(Builder *b, Matrix *m, MlirValue *values) {
  for (int k = 0; k + 1 < m->columns; k++) {
    bool arePair = true;
    for (int i = 0; i < m->rows; i++)
      arePair &= m->at[i][k] != 0 && fabs(m->at[i][k]) == fabs(m->at[i][k + 1]);
    if (!arePair) continue;
    MlirValue sum = addMultiple(b, values[k], values[k + 1], 1);
    values[k + 1] = addMultiple(b, values[k], values[k + 1], -1);
    values[k] = sum;
    for (int i = 0; i < m->rows; i++) {
      double factor = m->at[i][k];
      bool agree = m->at[i][k + 1] == factor;
      m->at[i][k] = agree ? factor : 0;
      m->at[i][k + 1] = agree ? 0 : factor;
    }
    k++;
  }
}

/// Does the row `i` and the next, if they differ only in signs, and returns whether they do.
static bool pairRows(Builder *b, const Matrix *m, int i, const MlirValue *values, MlirValue *results) {
  double same[MAX_SIDE] = {0}, opposite[MAX_SIDE] = {0}, unit = 0;
  bool hasSame = false;
  for (int k = 0; k < m->columns; k++) {
    double factor = m->at[i][k];
    if (i + 1 == m->rows || fabs(factor) != fabs(m->at[i + 1][k])) return false;
    if (factor == m->at[i + 1][k]) hasSame |= (same[k] = factor) != 0;
    else unit = opposite[k] = factor;
  }
  if (!hasSame || unit == 0) return false;
  MlirValue even = combine(b, same, 1, values), odd = combine(b, opposite, unit, values);
  results[i] = addMultiple(b, even, odd, unit);
  results[i + 1] = addMultiple(b, even, odd, -unit);
  return true;
}

/// It overwrites the values.
static void multiply(Builder *b, Matrix m, MlirValue *values, MlirValue *results) {
  pairColumns(b, &m, values);
  for (int i = 0; i < m.rows; i++) {
    if (pairRows(b, &m, i, values, results)) i++;
    else results[i] = combine(b, m.at[i], 1, values);
  }
}

static MlirValue pick(Nest *nest, Expr index, int count, const MlirValue *values) {
  MlirValue picked = values[0], position = indexValue(nest, index);
  for (int i = 1; i < count; i++) {
    MlirValue reached =
        compareIntegers(&nest->b, INT_SGE, position, indexValue(nest, exprConstant(index->pool, i)));
    picked = buildSelect(&nest->b, reached, values[i], picked);
  }
  return picked;
}

MlirValue transformTile(Nest *nest, const Matrix *m, MlirValue tensor, const Shape *shape, const Expr *corner,
                        const int *dims, const Expr *at) {
  MlirValue half[MAX_SIDE][MAX_SIDE] = {0}, line[MAX_SIDE] = {0}, done[MAX_SIDE] = {0}, rows[MAX_SIDE] = {0};
  Expr index[MAX_RANK];
  for (int i = 0; i < shape->rank; i++) index[i] = corner[i];
  for (int x = 0; x < m->columns; x++) {
    index[dims[1]] = exprOffset(corner[dims[1]], x);
    for (int y = 0; y < m->columns; y++) {
      index[dims[0]] = exprOffset(corner[dims[0]], y);
      line[y] = readElement(nest, tensor, shape, index);
    }
    multiply(&nest->b, *m, line, done);
    for (int i = 0; i < m->rows; i++) half[i][x] = done[i];
  }
  for (int i = 0; i < m->rows; i++) {
    multiply(&nest->b, *m, half[i], done);
    rows[i] = pick(nest, at[1], m->rows, done);
  }
  return pick(nest, at[0], m->rows, rows);
}
