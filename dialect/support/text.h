// A string that grows in an arena.
#pragma once

#include "dialect/support/arena.h"

#include <stdarg.h>

typedef struct {
  Arena *arena;
  char *bytes;
  size_t length, capacity;
} Text;

void textAppend(Text *text, const char *bytes, size_t length);
void textFormat(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void textFormatList(Text *text, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));
/// Appends a whole file. Returns false, with `errno` set, if it cannot be read.
bool textReadFile(Text *text, const char *path);
char *textString(Text *text);
