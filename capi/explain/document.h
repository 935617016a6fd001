// Reports together with the source that they point to, and the writers of each format.
#pragma once

#include "pipeline/explain/report.h"

/// A step of one of the document's reports.
typedef struct {
  int report;
  const ReportStep *step;
} StepPlace;

/// A line that is in the stack of some op.
typedef struct {
  int number;
  LIST(StepPlace) steps;
  double seconds;       ///< Of the ops whose innermost frame it is.
  double totalSeconds;  ///< Of all the ops whose stack it is in.
  const ReportOp *last; ///< The op that was last charged to it, so that recursion counts once.
} SourceLine;

typedef struct {
  const char *name;
  Strings text;             ///< Its lines; none if it cannot be read.
  LIST(SourceLine *) lines; ///< In order.
} SourceFile;

typedef struct {
  const char *file, *text;
} GivenSource;

typedef struct {
  Arena *arena;
  LIST(const Report *) reports;
  LIST(GivenSource) given;
  LIST(SourceFile *) files; ///< In the order of first use.
  Interner filesByName;
  double seconds; ///< Of one call of each graph; 0 without a profile.
} Document;

// In lines.c.

/// Fills in the files and the time from the reports.
void collectLines(Document *d);
/// Without its indentation; empty if it is unknown.
const char *lineText(const SourceFile *file, int number);
const char *sourceText(Document *d, const Source *source);
/// A step's title, with its graph if there are several.
const char *placeTitle(const Document *d, StepPlace place);

// Each in a file of its own.

void writeTextReport(Document *d, Text *out);
/// Returns false if memory runs out.
bool writeJsonReport(Document *d, Text *out);
void writeDotReport(Document *d, Text *out);
void writeHtmlReport(Document *d, Text *out);
