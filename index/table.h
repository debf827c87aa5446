/* One version of a table, checked from end to end: its layout, its blocks, and the volume that has
 * their statistics. It never changes, and any thread may use it. */
#pragma once

#include <pthread.h>

#include "formats/csv/footer.h"
#include "index/spelling.h"
#include "index/volume.h"

struct block {
    uint64_t offset;
    uint64_t checksum;
    uint32_t len;
    uint32_t shape;
    uint32_t size;       /* the next three together */
    uint32_t rows;       /* that are well formed */
    uint32_t misfits;    /* rows with the wrong number of fields */
    uint32_t headers;    /* lines that hold the headings again */
    uint32_t comments;   /* lines that were skipped as such */
    uint32_t short_rows; /* those of `rows` that are padded */
    uint32_t lines;      /* line ends */
    uint32_t written;    /* bytes of its rows in the plain view, if the table is not guarded */
};

/* Stored as it stands. */
struct table_facts {
    struct stamp stamp;
    uint64_t build_id; /* ties a volume to this very build */
    uint64_t lineage;  /* the same for as long as the file only grows */
    int64_t birth;     /* see stamp_birth() */
    int64_t built_on;  /* by clock_date() */
    uint64_t room;     /* store_room() at that time */
    uint64_t block_count;
    uint32_t label_count;
    struct coding coding;
    bool has_utf8;      /* see coding_check() */
    bool has_tail;      /* the last block is a line with no line end */
    bool tail_withheld; /* there is such a line, and it is in no block */
    bool tail_in_doubt; /* it is in a block, and a rule cannot read its last field */
    bool guess_is_weak; /* what spoke against UTF-8 may not last, like such a line */
    bool fault_in_tail;
    enum csv_hint fault_hint; /* these two are for layout_learn() */
    uint32_t fault_reach;
    struct footer footer;
    /* Code 0 if none. For a guarded table it has no line number, which would count hidden rows. */
    struct error fault;
};

struct lazy_volume {
    pthread_mutex_t lock; /* guards the two below */
    bool is_tried;
    struct volume *_Atomic volume; /* may be read without it */
};

struct table {
    atomic_uint references;
    struct arena arena;
    struct digest name; /* of its volume */
    struct table_facts facts;
    struct layout layout;
    clues *clues;        /* by field, from all but a tail */
    uint32_t *spellings; /* by field: flags for its cells */
    struct block *blocks;
    struct text *labels;   /* those that the statistics refer to */
    struct volume *volume; /* or NULL: then no block can be passed by */
    struct store *store;   /* that it is in */
    struct lazy_volume blooms;
    int64_t built_at;             /* by clock_now(); 0 if it was loaded */
    pthread_mutex_t columns_lock; /* these two are for index/columns.c */
    atomic_int columns;
};

/* Keys within a table's volume. */
enum {
    KEY_FACTS,
    KEY_FORM,
    KEY_HEADINGS,
    KEY_LABELS,
    KEY_CLUES,
    KEY_SPELLINGS,
    KEY_TYPES,
    KEY_BLOCKS,
    KEY_FIRST_STATS
};

/* With one reference and nothing else; NULL if memory is out. */
struct table *table_new(const struct digest *name);
struct table *table_hold(struct table *table);
void table_release(struct table *table);
/* Releases it when the arena is freed; on failure, at once. */
int table_release_with(struct table *table, struct arena *arena, struct error *err);

/* Into the table's own arena. False if memory is out. */
bool table_copy_layout(struct table *table, const struct layout *from);
/* For a table that has its layout: no clues yet, and the spellings that go with none. */
int table_assume_spellings(struct table *table, const struct read_settings *read,
                           struct error *err);

/* NULL if the store has no sound volume of that name. */
struct table *table_load(struct store *store, const struct digest *name);
/* Adds the table to a writer that has its statistics, commits it, and opens the volume. */
int table_save(struct table *table, struct store *store, struct volume_writer *writer,
               struct error *err);

/* Where its last block ends. That is far past the file's end, if the file is compressed. */
uint64_t table_text_size(const struct table *table);

struct cutter;
/* Sets a cutter to the table's rows. It reads from `rows`, a copy of the input that ends with them.
 */
void table_begin_cutter(const struct table *table, const struct input *input, struct input *rows,
                        struct cutter *cutter);
/* Reads a block into the arena. SOURCE_CHANGED unless it has the bytes that were indexed. */
int block_read(const struct block *block, const struct input *input, struct arena *arena,
               struct text *bytes, struct error *err);
/* Whether a file still starts with these blocks; SOURCE_CHANGED if any differs. A file that grew
 * may have been rewritten, so nothing short of reading them all again will tell. */
int verify_blocks(const struct block *blocks, uint64_t count, const struct input *input,
                  struct job *job, struct error *err);
