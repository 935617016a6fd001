#include "dialect/support/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static char *reserve(Text *text, size_t more) {
  if (text->length + more >= text->capacity) {
    text->capacity = 2 * text->length + more + 1;
    char *bytes = NEW(text->arena, char, text->capacity);
    if (text->length) memcpy(bytes, text->bytes, text->length);
    text->bytes = bytes;
  }
  return text->bytes + text->length;
}

void textAppend(Text *text, const char *bytes, size_t length) {
  if (length) memcpy(reserve(text, length), bytes, length);
  text->length += length;
}

void textFormatList(Text *text, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  if (length <= 0) return;
  text->length += (size_t)vsnprintf(reserve(text, (size_t)length), (size_t)length + 1, format, arguments);
}

void textFormat(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  textFormatList(text, format, arguments);
  va_end(arguments);
}

char *textString(Text *text) {
  *reserve(text, 0) = '\0';
  return text->bytes;
}

bool textReadFile(Text *text, const char *path) {
  char chunk[1 << 14];
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  while (!feof(file) && !ferror(file)) textAppend(text, chunk, fread(chunk, 1, sizeof chunk, file));
  int error = ferror(file) ? errno : 0;
  (void)fclose(file);
  errno = error;
  return !error;
}
