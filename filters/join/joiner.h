/* What join.c shares with expand.c. */
#pragma once

#include "filters/join/builder.h"
#include "filters/plan.h"

struct joiner {
    struct stage stage; /* of the rows that come in; it reads the other view first */
    struct producer producer;
    struct stage pack, insert; /* the end of `theirs` */
    struct plan *plan;
    enum join_kind kind;
    const char *name;
    bool is_about_people;           /* some table behind it has a subject */
    struct pipeline *ours, *theirs; /* the first is the one that gets the columns */
    struct field our_key, their_key;
    uint32_t first_slot, count; /* the slots that it adds */
    /* For each cell of a record, the key first: its slot there, and here. */
    uint32_t *from, *to;
    struct record_shape shape;
    struct builder *builder;
    const struct lookup *lookup; /* once `theirs` has been read */
    struct expansion *expansion; /* expand.c's own */
};

/* Makes the added columns from a record, or NULL, for each selected row. `keys` may be NULL. */
int joiner_spread(const struct joiner *joiner, struct batch *batch, const struct cell *keys,
                  const char **records, struct error *err);
/* For a row that is there because of one of theirs: adds the labels of that row and its key. */
void joiner_label_row(const struct joiner *joiner, struct batch *batch, uint32_t row,
                      const char *record);

/* expand.c: ends `ours`, and puts in its place a pipeline that has a row for each match. */
int expansion_add(struct joiner *joiner, struct error *err);
