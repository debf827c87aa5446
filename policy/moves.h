/* For those who follow tables: where new ones may appear, and where an open one has gone. */
#pragma once

#include "policy/catalog.h"

/* A descriptor to watch a folder by, which the caller closes; -1 if it is not in DATA. */
int moves_open_folder(const struct reader *reader, const char *path);
/* Whether a table that is open at `fd` has since got a name with settings that it lacked. */
bool moves_brought_settings(const struct reader *reader, const struct table_entry *table, int fd);
/* Whether a reload left alone the settings of a table's names, which need not exist any more. */
bool moves_same_settings(const struct reader *old, const struct reader *new,
                         const struct table_entry *table);
