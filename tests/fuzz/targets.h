/* What libFuzzer runs, one for each parser. Each takes any bytes, and aborts if it finds a fault.
 */
#pragma once

#include "base/text.h"

struct fuzz_target {
    const char *name; /* also of its folder in tests/fuzz/seeds */
    void (*run)(struct text input);
};

/* Ends with a row of zeros. */
extern const struct fuzz_target FUZZ_TARGETS[];

/* Those of format_targets.c. */
void fuzz_parquet(struct text input);
void fuzz_json_lines(struct text input);
void fuzz_json_document(struct text input);
void fuzz_xml(struct text input);
void fuzz_sheet(struct text input);
