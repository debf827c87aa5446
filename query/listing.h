/* What a folder shows to a reader. */
#pragma once

#include "policy/catalog.h"

/* As catalog_list(), with the named views that the reader may see, in order of their names. */
int view_list(const struct reader *reader, const char *folder, struct arena *arena,
              struct folder_entry **entries, size_t *count, struct error *err);
