// The arguments of a call, apart from its tensors: checking, copying and comparing them.
#include "capi/lazy/lazy.h"

#include <string.h>

static bool checkList(const Task *task, const OpInfo *info, const Param *param, const void *items,
                      int count) {
  if (count < 0 || (count && !items))
    return failTask(task, FUSE_ERROR_ARGUMENT, "%s: '%s' is null", info->name, param->name);
  return isList(param) || count == 1 ||
         failTask(task, FUSE_ERROR_ARGUMENT, "%s: '%s' takes one item, not %d", info->name, param->name,
                  count);
}

static bool takeLazyArgument(const Task *task, const OpInfo *info, const Param *param,
                             const FuseLazyArgument *given, FuseArgument *argument) {
  const FuseArgument *plain = &given->plain;
  argument->present = true;
  switch (param->kind) {
  case PARAM_VALUE:
  case PARAM_TENSOR:
  case PARAM_TENSORS:
    argument->values.count = given->tensors.count;
    return checkList(task, info, param, (const void *)given->tensors.items, given->tensors.count);
  case PARAM_GENERATOR: argument->values.count = 1; break;
  case PARAM_INT:
  case PARAM_DTYPE: argument->integer = plain->integer; break;
  case PARAM_FLAG: argument->integer = argument->present = plain->integer != 0; break;
  case PARAM_REAL: argument->real = plain->real; break;
  case PARAM_INTS:
    argument->ints = plain->ints;
    return checkList(task, info, param, plain->ints.items, plain->ints.count);
  case PARAM_STRING:
  case PARAM_SIZE:
  case PARAM_SIZES:
    argument->sizes = plain->sizes;
    if (!checkList(task, info, param, plain->sizes.items, plain->sizes.count)) return false;
    if (param->kind == PARAM_STRING && !plain->sizes.items->expression) *argument = (FuseArgument){0};
    break;
  }
  return true;
}

bool takeLazyArguments(const Task *task, const OpInfo *info, const FuseLazyArgument *given,
                       FuseArgument *arguments) {
  for (int i = 0; i < info->paramCount; i++) {
    arguments[i] = (FuseArgument){0};
    if (given[i].plain.present && !takeLazyArgument(task, info, &info->params[i], &given[i], &arguments[i]))
      return false;
  }
  return true;
}

typedef struct {
  char *bytes; ///< Null to measure only.
  size_t used;
} Block;

static void *append(Block *block, const void *items, size_t bytes) {
  void *copy = block->bytes && bytes ? memcpy(block->bytes + block->used, items, bytes) : NULL;
  block->used += (bytes + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
  return copy;
}

size_t copyArguments(const OpInfo *info, const FuseArgument *arguments, FuseArgument *copy) {
  Block block = {(char *)copy, 0};
  append(&block, arguments, (size_t)info->paramCount * sizeof *arguments);
  for (int i = 0; i < info->paramCount; i++) {
    FuseInts ints = arguments[i].ints;
    FuseSizes sizes = arguments[i].sizes;
    const int64_t *integers = append(&block, ints.items, (size_t)ints.count * sizeof *ints.items);
    FuseSize *items = append(&block, sizes.items, (size_t)sizes.count * sizeof *sizes.items);
    for (int j = 0; j < sizes.count; j++) {
      const char *text = sizes.items[j].expression;
      text = text ? append(&block, text, strlen(text) + 1) : NULL;
      if (items) items[j].expression = text;
    }
    if (!copy) continue;
    copy[i].ints.items = integers;
    copy[i].sizes.items = items;
  }
  return block.used;
}

void encodeSizes(Text *key, FuseSizes sizes) {
  encodeWord(key, sizes.count);
  for (int i = 0; i < sizes.count; i++) {
    const char *text = sizes.items[i].expression;
    textAppend(key, text ? "s" : "i", 1);
    if (text) textAppend(key, text, strlen(text) + 1);
    else encodeWord(key, sizes.items[i].value);
  }
}

void encodeArguments(Text *key, const OpInfo *info, const FuseArgument *arguments) {
  for (int i = 0; i < info->paramCount; i++) {
    const FuseArgument *argument = &arguments[i];
    ParamKind kind = info->params[i].kind;
    textAppend(key, argument->present ? "+" : "-", 1);
    if (!argument->present) continue;
    if (kind == PARAM_STRING || kind == PARAM_SIZE || kind == PARAM_SIZES) {
      encodeSizes(key, argument->sizes);
    } else if (kind == PARAM_INTS) {
      encodeWord(key, argument->ints.count);
      textAppend(key, (const char *)argument->ints.items, (size_t)argument->ints.count * sizeof(int64_t));
    } else if (kind == PARAM_REAL) {
      textAppend(key, (const char *)&argument->real, sizeof argument->real);
    } else {
      encodeWord(key, isOperand(&info->params[i]) ? argument->values.count : argument->integer);
    }
  }
}
