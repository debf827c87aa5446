/* Who may upload what, by the policy's `uploads`. Every rule that matches applies. */
#pragma once

#include "policy/catalog.h"

struct permit {
    const char *query; /* or NULL */
    uint64_t max_size;
    struct table_entry entry; /* as it will be served */
};

/* EACCES or EEXIST unless the reader may store a file of this name now. */
int permit_file(const struct reader *reader, const char *folder, const char *name,
                struct arena *arena, struct permit *permit, struct error *err);
/* EACCES unless some name in the folder could be permitted. Sets only `max_size`. */
int permit_folder(const struct reader *reader, const char *folder, struct permit *permit,
                  struct error *err);
/* The part of permit_file() that another upload can change: whether the name is still free. */
int permit_is_free(const struct reader *reader, const struct table_entry *entry,
                   struct arena *arena, struct error *err);
