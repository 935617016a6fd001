// The OpenMP functions that the runtime calls. Only gcc can read gcc's <omp.h>, and clang's comes with
// a second OpenMP runtime, which is better not installed.
#pragma once

int omp_get_max_threads(void);
int omp_get_num_threads(void);
int omp_get_thread_num(void);
enum { OMP_PAUSE_SOFT = 1 };
int omp_pause_resource_all(int kind);
