/* A table's source, open, with its index. */
#pragma once

#include "gate/scan.h"
#include "index/reader.h"

struct opened {
    struct engine *engine;
    struct input input;
    struct table *table;
    uint64_t blocks;     /* how many of the table's are read */
    bool is_stretch;     /* it is only a part of a file that grows */
    bool is_fresh;       /* it was indexed while it was being opened */
    struct share *payer; /* of its decoder, if it has one */
};

static inline struct input source_input(struct engine *engine, uid_t user, int fd)
{
    struct share *share = engine_share(engine, user);
    return (struct input){.fd = fd,
                          .metrics = &engine->metrics,
                          .memory = engine->memory.limit / 2,
                          .overflow = {&share->memory, &SPILL_FILES, &share->disk}};
}

/* The file alone, which is closed with `arena`. */
int opened_file(struct opened *opened, struct arena *arena, struct engine *engine,
                const struct reader *reader, struct table_entry *entry, struct error *err);
/* Builds the index if need be, and gives `entry` the stamp of the version that it is of. The table
 * may have a fault. Both the file and the table are released with `arena`. */
int opened_get(struct opened *opened, struct arena *arena, struct engine *engine,
               const struct reader *reader, struct table_entry *entry, struct job *job,
               struct error *err);
/* The table alone, for an input that is open. The caller releases it. */
int opened_index(struct engine *engine, const struct table_entry *entry, struct input *input,
                 struct job *job, struct table **table, struct error *err);
/* As the format's fetch(); and an index that has proved false is dropped. */
int opened_read(const struct opened *opened, const struct table_reader *reader, uint64_t block,
                struct arena *arena, struct text *text, struct error *err);

/* bindings.c: the entry's rules and labels, bound to the table's headings. They last as long as
 * `arena`. EIO if they do not fit; E2BIG if nobody has them yet, and the user has no room. */
int opened_bind(const struct opened *opened, const struct table_entry *entry, uid_t user,
                struct arena *arena, const struct label_sources **sources, struct error *err);
