/* The tables in use, kept open. One job builds a table while the others that need it wait. Any
 * thread may use it. */
#pragma once

#include "index/build.h"

struct shelf;

int shelf_open(struct store *store, struct shelf **shelf, struct error *err);
void shelf_close(struct shelf *shelf);

/* The name of the index of a file under a spec. */
struct digest shelf_name(const char *data, const char *path, const char *file,
                         const struct table_spec *spec);

/* The table as it stands now or later, built if need be. The caller releases it. */
int shelf_get(struct shelf *shelf, const struct table_request *request, struct job *job,
              struct table **table, struct error *err);
/* The sole right to work out what goes by a name, so that it is worked out once. */
struct claim {
    struct digest name;
    struct job *job;
    struct claim *next;
};
/* Waits, without its core, while another job has the claim, and lends that job its deadline. */
int shelf_claim(struct shelf *shelf, struct claim *claim, struct job *job, struct error *err);
void shelf_unclaim(struct shelf *shelf, const struct claim *claim);

/* Whether that version is indexed. */
bool shelf_has(struct shelf *shelf, const struct digest *name, const struct stamp *stamp);
/* For a table whose bytes changed while its stamp did not, as after a write through a mapping. */
void shelf_forget(struct shelf *shelf, const struct table *table);
/* Lets go of the tables whose volumes the store has lost, so that their bytes leave the disk. */
void shelf_drop_removed(struct shelf *shelf);
