/* A pipeline: a source of batches, and the stages that each batch goes through.
 *
 * Every thread carries one batch from the source to the last stage, so the batch stays in its
 * cache. At an ordered stage it waits for the batches before it; that is how a view comes out the
 * same on any number of threads. An error travels with its batch, after the rows that precede it,
 * and ends the pipeline unless a limit was reached first.
 *
 * A batch that a stage finds too large (see batch_grow()) goes through that stage and the rest in
 * slices, one after another, down to single rows. So no stage's limit depends on how many rows
 * share a batch, which hidden cells have a say in. For the same reason a last stage may stop in
 * the middle of a batch (see `is_full`). The batches under way are then parked, and the next run
 * takes them on from where they stood. */
#pragma once

#include <pthread.h>

#include "base/batch.h"
#include "base/buf.h"
#include "base/schema.h"
#include "base/turn.h"

struct expr;
struct label_pool;

enum { PIPELINE_COUNTERS = 3 };

/* All that is needed to make a batch again. */
struct place {
    uint64_t block; /* these three are the source's to use */
    uint32_t first, count;
    uint64_t counted[PIPELINE_COUNTERS]; /* rows before row number `counted_from` */
    uint32_t counted_from[PIPELINE_COUNTERS];
    uint32_t slice_first, slice_end; /* row numbers; both 0 for a whole batch */
};

/* One batch's trip. */
struct task {
    struct batch batch;
    struct place place;
    uint64_t order;
    uint64_t ordinal;   /* rows before this batch, at the latest counter */
    struct buf output;  /* from the stage that writes; the next may take it */
    void *carried;      /* from `claim` to `fill`, or from a stage to the next */
    struct error fault; /* code 0 if none */
    bool is_enough;     /* a counter wants no rows after these */
    bool was_parked;
};

/* SUPPLY_WAIT: a source that follows has nothing for now, and will ring the plan's bell. */
enum supply { SUPPLY_READY, SUPPLY_WAIT, SUPPLY_ENDED };

struct pipeline;

struct source {
    /* Called first, and whenever `claim` has run out. It may run other pipelines. */
    int (*refill)(struct source *source, struct job *job, enum supply *supply, struct error *err);
    /* Picks the next batch, one thread at a time. False if there is none for now. */
    bool (*claim)(struct source *source, struct task *task);
    /* On any thread: calls pipeline_begin_batch(), and sets the selection and `origin`. */
    int (*fill)(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err);
    /* Optional: rows where this condition is not true will be dropped, so may be left out. */
    int (*hint)(struct source *source, const struct expr *condition, struct error *err);
    /* Optional: how many rows there will be; then, leave out some of those before `first`. */
    int (*count)(struct source *source, struct job *job, uint64_t *rows, struct error *err);
    int (*narrow)(struct source *source, struct job *job, uint64_t first, uint64_t *left_out,
                  struct error *err);
    struct producer producer;
    bool replays; /* a place can be filled again, at any time */
    /* Optional, for one that replays and writes the output itself: the size of what each place, by
     * its `block` from 0, will give. The sizes last as long as the source. */
    int (*measure)(struct source *source, struct job *job, const uint64_t **sizes, uint64_t *count,
                   struct error *err);
};

struct stage {
    int (*run)(struct stage *stage, struct task *task, struct error *err);
    /* Optional: called once, before the first batch. By then the pipeline's `used` is final. */
    int (*prepare)(struct stage *stage, struct job *job, struct error *err);
    bool ordered;
    bool takes_deferred_errors; /* else the batch ends, with an error, at its first doubtful row */
    /* The rest is the pipeline's own. */
    struct stage *next;
    struct turn turn;
};

/* Whom the cells of a join are about. The slots before `first` have nothing from it. */
struct joined_subject {
    uint32_t first, subject;
};

#define UNCOUNTABLE                                                                                \
    UINT32_MAX /* for a subject: the join's rows are about people, but no slot says whom */

struct pipeline {
    struct arena *arena;
    struct source *source;
    struct schema schema;      /* after the stages added so far */
    struct schema calls;       /* slots that are named as calls are: `file()` */
    bool *used;                /* by slot: some stage reads it */
    struct label_pool *labels; /* NULL unless labels are tracked */
    label_id label;            /* on every row, and on a total even of no rows */
    label_id absence_label; /* after a union, whose rows have their own: on what tells that rows are
                               absent */
    bool has_subject;       /* only for min_group */
    uint32_t subject;       /* its slot */
    struct joined_subject *joined; /* likewise, for the tables that it joins */
    size_t joined_count;
    bool is_raw;   /* its source writes the output */
    bool is_lines; /* slot 0 holds the lines of a file that is no table */
    bool replays;
    bool ended;
    bool waits;            /* pipeline_run() returned because of SUPPLY_WAIT */
    atomic_llong pause_at; /* a stage sets it to have pipeline_run() return then; 0 is never */
    /* An ordered last stage sets it to get no more in this run. It will get the rows that it leaves
     * in the batch again, with the same `output` and `carried`. */
    atomic_bool is_full;
    /* The rest is the pipeline's own. */
    const struct producer **producers;
    uint32_t slots, counters;
    uint32_t most_rows; /* in a batch, for the number of columns that stages add */
    struct stage *stages, **stages_end;
    bool takes_hints, is_prepared, is_dry, has_parked;
    struct parked *parked; /* in the order of their rows */
    pthread_mutex_t lock;  /* guards `claimed`, `is_dry`, `parked`, the failure and claims */
    uint64_t claimed;
    atomic_ullong last; /* the order of the last batch that counts */
    struct error failure;
    uint64_t failed_at;
};

/* The source makes slots 0 to `slots` - 1. */
int pipeline_open(struct arena *arena, struct label_pool *labels, struct source *source,
                  uint32_t slots, struct pipeline **pipeline, struct error *err);
/* One for the same rows once they have been held back: it has the same slots and columns. */
int pipeline_open_like(const struct pipeline *input, struct source *source,
                       struct pipeline **pipeline, struct error *err);
int pipeline_add_slot(struct pipeline *pipeline, const struct producer *producer, uint32_t *slot,
                      struct error *err);
void pipeline_add_stage(struct pipeline *pipeline, struct stage *stage);
/* Sets `task->ordinal` for the next stage, and ends the pipeline once `enough` rows have come.
 */
int pipeline_add_counter(struct pipeline *pipeline, uint64_t enough, struct error *err);
/* Notes that the expression's slots are read. */
void pipeline_use(struct pipeline *pipeline, const struct expr *expr);
/* Offers a filter to the source, if no stage so far depends on which rows there are. */
int pipeline_hint(struct pipeline *pipeline, const struct expr *condition, struct error *err);

int pipeline_begin_batch(const struct pipeline *pipeline, struct task *task, uint32_t size,
                         struct error *err);
/* Ends the batch before its `index`th selected row, because of a fault there. */
void task_fault(struct task *task, uint32_t index, const struct fault *fault);
/* Makes the columns of these fields, and ends the batch at the first fault in any of them. */
int task_columns(struct task *task, const struct schema *fields, const struct column ***columns,
                 struct error *err);

/* Until it has ended, waits or is paused. An error ends it, and is given again by later calls. */
int pipeline_run(struct pipeline *pipeline, struct job *job, struct error *err);
/* Takes `task->place` through the stages that are not ordered. `task->batch` has job and arena. */
int pipeline_replay(const struct pipeline *pipeline, struct task *task, struct error *err);
