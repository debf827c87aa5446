/* A workbook of one sheet, written a row at a time. Its bytes depend only on its cells. */
#pragma once

#include "base/profile.h"
#include "base/schema.h"

enum { WORKBOOK_ROWS = 1 << 20 };

struct workbook_writer;

/* The columns have their types. What is not yet packed lies in nameless files in `folder`. */
int workbook_begin(int fd, const char *folder, const struct schema *columns, bool has_header,
                   struct workbook_writer **writer, struct error *err);
/* Text is never a formula. E2BIG for a cell that is longer than a sheet's may be. */
int workbook_add_row(struct workbook_writer *writer, const struct cell *cells, struct error *err);
/* Writes the file, unless `rc` is a failure already, and frees the writer. */
int workbook_end(struct workbook_writer *writer, int rc, struct error *err);
