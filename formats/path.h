/* Where a document's rows are: `/data/items`. */
#pragma once

#include "base/text.h"

/* The name at a depth, from 0; its `data` is NULL past the last. */
static inline struct text rows_path_name(const char *path, size_t depth)
{
    for (path += strspn(path, "/"); *path && depth; depth--) {
        path += strcspn(path, "/");
        path += strspn(path, "/");
    }
    return (struct text){*path ? path : NULL, strcspn(path, "/")};
}
