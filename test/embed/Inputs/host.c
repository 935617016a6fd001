// Calls the functions of host.mlir. An argument names the mistake to make.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  void *allocated, *data;
  int64_t offset, size, stride;
} Row;

typedef struct {
  float *allocated, *data;
  int64_t offset, sizes[2], strides[2];
} Matrix;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): upstream chooses these names.
void _mlir_ciface_layer(Matrix *y, Matrix *x, Matrix *bias);
void _mlir_ciface_sort_and_double(Row *sorted, Row *x);
void _mlir_ciface_pick(Row *y, Row *x, Row *positions);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

enum { THREADS = 8, ROWS = 200, STEPS = 64, COLUMNS = 48 };

static float ones[ROWS * STEPS];
static int64_t missingRows;

/// Returns its argument if all is right.
static void *callLayer(void *thread) {
  static float zeros[ROWS * COLUMNS];
  for (int64_t rows = 1; rows <= ROWS; rows += 33) {
    Matrix x = {ones, ones, 0, {rows, STEPS}, {STEPS, 1}}, y;
    Matrix bias = {zeros, zeros, 0, {rows - missingRows, COLUMNS}, {COLUMNS, 1}};
    _mlir_ciface_layer(&y, &x, &bias);
    for (int64_t i = 0; i < rows * COLUMNS; i++)
      if (y.data[i] != (float)(STEPS * (i % COLUMNS))) thread = NULL;
    free(y.allocated);
  }
  return thread;
}

int main(int argumentCount, char **arguments) {
  const char *mistake = argumentCount > 1 ? arguments[1] : "";
  setvbuf(stdout, NULL, _IONBF, 0);
  missingRows = strcmp(mistake, "sizes") == 0;
  for (int i = 0; i < ROWS * STEPS; i++) ones[i] = 1;
  pthread_t threads[THREADS];
  int agreeing = 0;
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, callLayer, &threads[i]);
  for (int i = 0; i < THREADS; i++) {
    void *outcome;
    pthread_join(threads[i], &outcome);
    agreeing += outcome != NULL;
  }
  printf("%d threads agree\n", agreeing);

  float values[] = {1, 3, 2};
  int64_t position = strcmp(mistake, "index") == 0 ? 3 : 0;
  Row x = {values, values, 0, 3, 1}, y;
  _mlir_ciface_sort_and_double(&y, &x);
  const float *sorted = y.data;
  printf("sorted %g %g %g, doubled %g %g %g\n", sorted[0], sorted[1], sorted[2], values[0], values[1],
         values[2]);
  free(y.allocated);
  _mlir_ciface_pick(&y, &x, &(Row){&position, &position, 0, 1, 1});
  printf("picked %g\n", *(const float *)y.data);
  free(y.allocated);
  return 0;
}
