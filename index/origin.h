/* An origin lists the files that something was worked out from, each in the version that was read.
 * What has outlived one of them is no longer kept. */
#pragma once

#include "base/buf.h"
#include "base/digest.h"
#include "base/text.h"
#include "formats/stamp.h"

struct input;

/* Some bytes of a file, as they were read. Stored as it stands; all zeros is none. */
struct checked_range {
    uint64_t start, end, checksum;
};

/* Whether the file still has them. */
bool range_stands(const struct checked_range *range, const struct input *input);

struct origin_file {
    struct stamp stamp;
    /* The table whose checksums can show that the file has only grown since; or all zeros. */
    struct digest table;
    struct checked_range start; /* or these can */
    const char *path;           /* absolute */
};

/* `folder` is absolute; or NULL, if `file` is. `table` may be NULL. */
void origin_add(struct buf *origin, const char *folder, const char *file, const struct stamp *stamp,
                const struct digest *table);
/* For what was worked out from the start of a file alone, if `start` is any. */
void origin_add_start(struct buf *origin, const char *path, const struct stamp *stamp,
                      struct checked_range start);
/* Takes the first file off `rest`. False if no whole one is left. */
bool origin_next(struct text *rest, struct origin_file *file);
/* Whether every file is still in that version. */
bool origin_stands(struct text origin);
