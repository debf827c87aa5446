/* The tables in use, kept open. One job builds a table while the others that need it wait. Any
 * thread may use it. */
#pragma once

#include "index/build.h"

struct table_cache;

int table_cache_open(struct store *store, struct table_cache **cache, struct error *err);
void table_cache_close(struct table_cache *cache);

/* The name of the index of a file under a spec. */
struct digest table_cache_name(const char *data, const char *path, const char *file,
                               const struct table_spec *spec);

/* The table as it stands now or later, built if need be. The caller releases it. */
int table_cache_get(struct table_cache *cache, const struct table_request *request, struct job *job,
                    struct table **table, struct error *err);
/* The sole right to work out what goes by a name, so that it is worked out once. */
struct claim {
    struct digest name;
    struct job *job;
    struct claim *next;
};
/* Waits, without its core, while another job has the claim, and lends that job its deadline. */
int table_cache_claim(struct table_cache *cache, struct claim *claim, struct job *job,
                      struct error *err);
void table_cache_unclaim(struct table_cache *cache, const struct claim *claim);

/* Whether that version is indexed. */
bool table_cache_has(struct table_cache *cache, const struct digest *name,
                     const struct stamp *stamp);
/* Lets go of the tables whose volumes the store has lost, so that their bytes leave the disk; and
 * of `false_table`, unless that is NULL: one whose bytes changed while its stamp did not. */
void table_cache_forget(struct table_cache *cache, const struct table *false_table);
