/* A source that is read as it grows. Each step gives its next whole rows as a small table of their
 * own, checked as any table is. A file that was cut or rewritten is read again from its top. */
#pragma once

#include "index/build.h"

struct growth {
    struct table_request request; /* the caller sets it; its input is for reading the tables */
    /* The rest is the growth's own. All zeros is the top of a file. */
    struct input ahead;
    struct stamp stamp;
    bool has_more;
    struct table *known; /* the coding, layout and spellings so far; NULL before a whole header */
    uint64_t offset, lines, rows;
    struct footer footer; /* that the file had at first; it is passed over */
    bool knows_footer;
    uint64_t sealed, seal; /* a length of the file, and a checksum of both ends of that much */
};

/* Starts after the whole rows of an indexed table; `*blocks` is how many blocks hold them. */
int growth_adopt(struct growth *growth, const struct table *table, uint64_t *blocks,
                 struct error *err);
/* Where a growth stands, and how it reads its file. Stored as it stands. */
enum { MARKED_FIELDS = 64 };
struct growth_mark {
    uint64_t offset, lines, rows;
    struct coding coding;
    bool has_utf8;
    struct form form;
    clues clues[MARKED_FIELDS];
    uint32_t spellings[MARKED_FIELDS];
};

/* False if no other growth could start there. */
bool growth_mark(const struct growth *growth, struct growth_mark *mark);
/* After a look: starts at a mark. The caller has seen to it that the rows before that stand. */
int growth_resume(struct growth *growth, const struct growth_mark *mark, struct job *job,
                  struct error *err);
/* Whether the file has given no reason to read the rows before the mark in another way. */
bool growth_reads_as(const struct growth *growth, const struct growth_mark *mark);
/* Fixes how far the next steps read. */
int growth_look(struct growth *growth, struct error *err);
/* `*table` is NULL if there is nothing new. It has no rows if only the header is, and must be
 * released before the next step. `is_last` takes a last line with no line end too. A malformed row
 * is an error once the rows before it have been given. After SOURCE_CHANGED, look again. */
int growth_step(struct growth *growth, bool is_last, struct job *job, struct table **table,
                struct error *err);
void growth_end(struct growth *growth);
