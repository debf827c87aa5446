/* What filters said of a file at its upload. It is kept in one extended attribute of that file,
 * with a checksum of the content that it is about. */
#pragma once

#include "gate/shared.h"
#include "policy/catalog.h"

/* `lines` are `key=value`; of two with one key, the later holds. */
int attributes_store(struct engine *engine, int fd, struct text lines, struct job *job,
                     struct error *err);
bool attributes_exist(const struct reader *reader, const struct table_entry *entry);
/* Appends each as `key=value` and a NUL; but none if anything in the file is hidden from the
 * reader. */
int attributes_show(struct engine *engine, const struct reader *reader,
                    const struct table_entry *entry, struct job *job, struct buf *attributes,
                    struct error *err);
