/* An origin lists the files that something was worked out from, each in the version that was read.
 * What has outlived one of them is no longer kept. */
#pragma once

#include "base/buf.h"
#include "base/digest.h"
#include "base/text.h"
#include "formats/stamp.h"

struct origin_file {
    struct stamp stamp;
    /* The table whose checksums can show that the file has only grown since; or all zeros. */
    struct digest table;
    const char *path; /* absolute */
};

/* `folder` is absolute; or NULL, if `file` is. `table` may be NULL. */
void origin_add(struct buf *origin, const char *folder, const char *file, const struct stamp *stamp,
                const struct digest *table);
/* Takes the first file off `rest`. False if no whole one is left. */
bool origin_next(struct text *rest, struct origin_file *file);
/* Whether every file is still in that version. */
bool origin_stands(struct text origin);
