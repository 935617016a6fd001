// Memory that is freed all at once, and the growable lists that live in it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Arena Arena;

/// Returns null when memory has run out.
Arena *arenaCreate(void);
void arenaDestroy(Arena *arena);

/// Calls `work`, and returns false if an allocation from `arena` failed and cut it short. All
/// allocation happens under a guard, so no caller of arenaAllocate checks for null.
bool arenaGuard(Arena *arena, void (*work)(void *data), void *data);

/// Runs `work` under the guard of an arena that lasts for the call.
bool withArena(void (*work)(Arena *arena, void *data), void *data);

/// Zeroed memory for `count` items.
void *arenaAllocate(Arena *arena, size_t count, size_t size);
void *arenaCopy(Arena *arena, const void *items, size_t count, size_t size);
char *arenaString(Arena *arena, const char *text, size_t length);
char *arenaFormat(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define NEW(arena, Type, count) ((Type *)arenaAllocate(arena, (size_t)(count), sizeof(Type)))
#define COPY(arena, items, count) arenaCopy(arena, items, (size_t)(count), sizeof *(items))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

#define LIST(Type)                                                                                           \
  struct {                                                                                                   \
    Type *items;                                                                                             \
    int count, capacity;                                                                                     \
  }

void *listGrow(Arena *arena, void *items, int count, int *capacity, size_t size);

#define PUSH(arena, list, ...)                                                                               \
  do {                                                                                                       \
    __typeof__(*(list).items) pushed = __VA_ARGS__;                                                          \
    __typeof__(list) *onto = &(list);                                                                        \
    onto->items = listGrow(arena, onto->items, onto->count, &onto->capacity, sizeof pushed);                 \
    onto->items[onto->count++] = pushed;                                                                     \
  } while (0)

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared.
/// `item` points at each element in turn. The list must not grow meanwhile.
#define EACH(item, list)                                                                                     \
  for (__typeof__(*(list).items) *item = (list).items; item && item < (list).items + (list).count; item++)
// NOLINTEND(bugprone-macro-parentheses)
