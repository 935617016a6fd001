#include "options.h"

#include "fail.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char HELP[] =
    "usage: fuse-run FILE.mlir [OPTION]...\n"
    "Compiles a fuse.graph, or a func.func of linalg, and runs it.\n"
    "\n"
    "Compiling and running:\n"
    "  --function NAME   the function to run, if the file has several\n"
    "  --mode MODE       fused (the default), unfused or reference\n"
    "  --cpu NAME        an LLVM CPU name; the default is FUSE_CPU, or this CPU\n"
    "  --threads N       the default is FUSE_NUM_THREADS, or all cores\n"
    "  --schedules FILE  give kernels these schedules, as --print schedules writes them\n"
    "  --tune[=rounding] time other schedules, and keep the best in the disk cache; with\n"
    "                    rounding, also those that change the last bits of sums\n"
    "  --tune-seconds X  the most time that tuning takes; the default is 20\n"
    "\n"
    "Inputs:\n"
    "  --input FILE.npy  once for each input, in order; with none, inputs are random\n"
    "  --seed N          for random inputs; the default is 0\n"
    "  --size NAME=N     the value of a symbolic size; the default is 64\n"
    "\n"
    "Actions, which may be combined:\n"
    "  --summary         print a line about each output (the default)\n"
    "  --output FILE.npy once for each output, in order; then, if wanted, once for\n"
    "                    each input that the graph writes\n"
    "  --check           compare the outputs with those of the reference mode\n"
    "  --tolerance X     for --check, in place of each float dtype's own\n"
    "  --time[=MODES]    time a run; --time=fused,unfused compares the two\n"
    "  --kernels         list the kernels, with their source lines and nodes\n"
    "  --explain[=FORM]  describe each kernel, buffer, boundary and fallback, as text\n"
    "                    (the default), json, dot or html\n"
    "  --profile         explain, with measured times for kernels and source lines\n"
    "  --model-cores N   with --profile, model the times on a machine with N cores\n"
    "  --export PATH     write PATH.o, PATH.h and PATH.weights, for a program without LLVM;\n"
    "                    --cpu may then name several, with commas\n"
    "  --weight FILE.npy with --export, once for each frozen input, in order\n"
    "  --state N=FILE.npy with --export, make input N state that starts with these contents\n"
    "  --print STAGES    print the program after graph, linalg, kernels, buffers,\n"
    "                    vector, llvm, llvm-ir or assembly (with commas), or all; or its\n"
    "                    schedules, or the tuner's candidates\n"
    "  --print-origins   with --print, show each op's origins\n"
    "  --help            print this text\n";

static const struct option OPTIONS[] = {
    {"function", required_argument, NULL, 'f'},
    {"mode", required_argument, NULL, 'm'},
    {"cpu", required_argument, NULL, 'u'},
    {"threads", required_argument, NULL, 'j'},
    {"schedules", required_argument, NULL, 'S'},
    {"tune", optional_argument, NULL, 'T'},
    {"tune-seconds", required_argument, NULL, 'B'},
    {"model-cores", required_argument, NULL, 'M'},
    {"input", required_argument, NULL, 'i'},
    {"seed", required_argument, NULL, 'r'},
    {"size", required_argument, NULL, 'n'},
    {"summary", no_argument, NULL, 's'},
    {"output", required_argument, NULL, 'o'},
    {"check", no_argument, NULL, 'c'},
    {"tolerance", required_argument, NULL, 'e'},
    {"time", optional_argument, NULL, 't'},
    {"kernels", no_argument, NULL, 'k'},
    {"explain", optional_argument, NULL, 'x'},
    {"profile", no_argument, NULL, 'P'},
    {"export", required_argument, NULL, 'E'},
    {"weight", required_argument, NULL, 'w'},
    {"state", required_argument, NULL, 'a'},
    {"print", required_argument, NULL, 'p'},
    {"print-origins", no_argument, NULL, 'g'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

const char *modeName(FuseMode mode) {
  static const char *const NAMES[MODE_COUNT] = {"fused", "unfused", "reference"};
  return NAMES[mode];
}

static FuseMode parseMode(const char *text, size_t length) {
  for (FuseMode mode = FUSE_MODE_FUSED; mode <= FUSE_MODE_REFERENCE; mode++)
    if (strlen(modeName(mode)) == length && strncmp(text, modeName(mode), length) == 0) return mode;
  fail("a mode is fused, unfused or reference, not '%.*s'", (int)length, text);
}

static FuseFormat parseFormat(const char *text) {
  static const char *const NAMES[] = {"text", "json", "dot", "html"};
  for (FuseFormat format = FUSE_FORMAT_TEXT; format <= FUSE_FORMAT_HTML; format++)
    if (strcmp(text, NAMES[format]) == 0) return format;
  fail("--explain takes text, json, dot or html, not '%s'", text);
}

static void parseTimedModes(Options *options, const char *list) {
  do {
    size_t length = strcspn(list, ",");
    options->isTimed[parseMode(list, length)] = true;
    list += length;
  } while (*list++);
}

static int64_t parseInteger(const char *option, const char *text, int64_t least, int64_t most) {
  char *end;
  errno = 0;
  int64_t value = strtoll(text, &end, 10);
  if (errno || end == text || *end || value < least || value > most)
    fail("%s needs a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option, least, most, text);
  return value;
}

static double parseReal(const char *option, const char *text, bool mayBeZero) {
  char *end;
  double value = strtod(text, &end);
  if (end == text || *end || !(value > 0 || (mayBeZero && value == 0)))
    fail("%s needs a number that is %s 0, not '%s'", option, mayBeZero ? "at least" : "above", text);
  return value;
}

static FuseTuning parseTuning(const char *text) {
  if (text && strcmp(text, "rounding") != 0) fail("--tune takes rounding or nothing, not '%s'", text);
  return text ? FUSE_TUNE_ROUNDING : FUSE_TUNE_EXACT;
}

static char *readText(const char *path) {
  char *text = NULL;
  size_t capacity = 0;
  FILE *file = fopen(path, "r");
  ssize_t length = file ? getdelim(&text, &capacity, '\0', file) : -1;
  if (!file || ferror(file)) fail("%s: %s", path, strerror(errno));
  if (length <= 0 || !text[length - 1]) fail("%s: it is empty, or is not UTF-8 text", path);
  (void)fclose(file);
  return text;
}

static void parseSize(Options *options, const char *text) {
  const char *equals = strchr(text, '=');
  if (!equals || equals == text) fail("--size needs a name and a value, such as n=128, not '%s'", text);
  bindSymbol(&options->sizes, text, (size_t)(equals - text),
             parseInteger("--size", equals + 1, 0, INT64_MAX));
}

static void parseState(Options *options, const char *text) {
  char *end;
  long input = strtol(text, &end, 10);
  if (end == text || *end != '=' || input < 0 || input > INT_MAX)
    fail("--state needs the position of an input and a file, such as 2=cache.npy, not '%s'", text);
  options->stateInputs[options->states.count] = (int)input;
  options->states.items[options->states.count++] = end + 1;
}

static void applyOption(Options *options, int option, const char *value) {
  switch (option) {
  case 'f': options->function = value; break;
  case 'm': options->mode = parseMode(value, strlen(value)); break;
  case 'u': options->cpu = value; break;
  case 'j': options->threads = (int)parseInteger("--threads", value, 1, INT_MAX); break;
  case 'S': options->schedulesPath = value; break;
  case 'T': options->tuning = parseTuning(value); break;
  case 'B': options->tuningSeconds = parseReal("--tune-seconds", value, false); break;
  case 'M': options->modelledCores = (int)parseInteger("--model-cores", value, 1, 1024); break;
  case 'i': options->inputs.items[options->inputs.count++] = value; break;
  case 'r': options->seed = (uint32_t)parseInteger("--seed", value, 0, UINT32_MAX); break;
  case 'n': parseSize(options, value); break;
  case 's': options->summarizes = true; break;
  case 'o': options->outputs.items[options->outputs.count++] = value; break;
  case 'c': options->checks = true; break;
  case 'e': options->tolerance = parseReal("--tolerance", value, true); break;
  case 't':
    options->times = true;
    if (value) parseTimedModes(options, value);
    break;
  case 'k': options->listsKernels = true; break;
  case 'x':
    options->explains = true;
    options->format = value ? parseFormat(value) : FUSE_FORMAT_TEXT;
    break;
  case 'P': options->explains = options->profiles = true; break;
  case 'E': options->exportPath = value; break;
  case 'w': options->weights.items[options->weights.count++] = value; break;
  case 'a': parseState(options, value); break;
  case 'p': options->stages = value; break;
  case 'g': options->printsOrigins = true; break;
  case 'h': fputs(HELP, stdout); exit(EXIT_SUCCESS);
  default: fail("--help lists the options");
  }
}

Options parseOptions(int argumentCount, char **arguments) {
  Options options = {.inputs = {.items = (const char **)allocate((size_t)argumentCount, sizeof(char *))},
                     .outputs = {.items = (const char **)allocate((size_t)argumentCount, sizeof(char *))},
                     .weights = {.items = (const char **)allocate((size_t)argumentCount, sizeof(char *))},
                     .states = {.items = (const char **)allocate((size_t)argumentCount, sizeof(char *))},
                     .stateInputs = allocate((size_t)argumentCount, sizeof(int)),
                     .tolerance = -1};
  for (int option; (option = getopt_long(argumentCount, arguments, "h", OPTIONS, NULL)) != -1;)
    applyOption(&options, option, optarg);
  if (optind == argumentCount) fail("name a .mlir file; --help lists the options");
  if (optind + 1 < argumentCount)
    fail("unexpected argument '%s'; name one .mlir file", arguments[optind + 1]);
  options.file = arguments[optind];
  if (options.printsOrigins && !options.stages) fail("--print-origins needs --print");
  if (options.weights.count && !options.exportPath) fail("--weight needs --export");
  if (options.states.count && !options.exportPath) fail("--state needs --export");
  if (options.tolerance >= 0 && !options.checks) fail("--tolerance needs --check");
  if (options.tuningSeconds && !options.tuning) fail("--tune-seconds needs --tune");
  if (options.modelledCores && !options.profiles) fail("--model-cores needs --profile");
  if (options.schedulesPath) options.schedules = readText(options.schedulesPath);
  if (options.times && !memchr(options.isTimed, true, sizeof options.isTimed))
    options.isTimed[options.mode] = true;
  bool printsMore =
      options.summarizes || options.checks || options.times || options.listsKernels || options.stages;
  if (options.format != FUSE_FORMAT_TEXT && printsMore)
    fail("only --explain=text can be combined with another action that prints");
  options.summarizes |= !printsMore && !options.outputs.count && !options.explains && !options.exportPath;
  return options;
}

void freeOptions(Options *options) {
  free((void *)options->inputs.items);
  free((void *)options->outputs.items);
  free((void *)options->weights.items);
  free((void *)options->states.items);
  free(options->stateInputs);
  free(options->schedules);
  freeSymbols(&options->sizes);
}
