/* The index of a file of records (index/record_file.h), such as consents.
 *
 * It has a volume for the file as it once stood, and perhaps a second for all that has been
 * appended since. So an append costs a checksum of the old bytes, and the indexing of the new. Once
 * those pass a sixteenth of the file, all of it is indexed afresh. What the volumes hold is up to
 * the source's kind. Any thread may use an index. */
#pragma once

#include <pthread.h>

#include "index/record_file.h"
#include "index/sort/sorter.h"
#include "index/store.h"

enum { RECORD_SECRET_BYTES = 192, RECORD_INDEXES_CACHED = 32 };

/* Stored as it stands, under RECORD_FACTS. A kind's own keys start at RECORD_FIRST_KEY. */
struct record_facts {
    struct stamp stamp;
    uint8_t secret[RECORD_SECRET_BYTES]; /* for hashes; the two volumes of an index share it */
    struct bookmark bookmark;
    bool has_unreadable;
};

enum { RECORD_FACTS, RECORD_FIRST_KEY };

/* One volume in the making. */
struct record_build {
    const struct record_source *source;
    struct job *job;
    struct record_facts facts;
    struct sorter *sorter;
    uint64_t count;               /* the kind's to keep */
    struct volume_writer *writer; /* once all are taken */
};

struct record_kind {
    record_taker *take; /* its context is the build, whose sorter it adds to */
    int (*write)(struct record_build *build, struct error *err);
    /* Optional: what a volume's user needs, from malloc(). NULL if the volume is not whole. */
    void *(*load)(struct volume *volume);
};

/* For `write`: hands over the payloads of the sorter's entries, in order. */
int record_build_each(struct record_build *build,
                      int (*add)(void *context, const char *payload, struct error *err),
                      void *context, struct error *err);

struct record_source {
    const struct record_kind *kind;
    const char *file;
    struct column_names columns;
    struct digest name; /* of the file, and of all else that its volumes depend on */
};

struct record_index {
    atomic_uint references;
    struct digest name;
    struct stamp stamp;
    bool has_unreadable;
    uint32_t part_count;
    struct record_part {
        struct record_facts facts;
        struct volume *volume;
        void *loaded;
    } parts[2]; /* the later one is last */
};

void record_index_release(struct record_index *index);

/* Those in recent use. */
struct record_cache {
    pthread_mutex_t lock; /* guards all below */
    struct record_index *items[RECORD_INDEXES_CACHED];
    unsigned next;
};

/* Held for the caller; or NULL. Sets `*stamp` to the file's, as it stands now. */
struct record_index *record_cache_find(struct record_cache *cache,
                                       const struct record_source *source, struct stamp *stamp);
/* As the file stands now: from the cache, from the store, or built. Whoever calls it should hold
 * the claim on the source's name. */
int record_cache_get(struct record_cache *cache, const struct record_source *source,
                     struct quota *disk, struct job *job, struct record_index **index,
                     struct error *err);
/* Lets go of those whose volumes the store has lost. */
void record_cache_drop_removed(struct record_cache *cache, struct store *store);
void record_cache_empty(struct record_cache *cache);
