/* One run of a plan: the pipelines that the tree of query/plan.h has been wired into, and all that
 * they need to live. Open it, add an ordered stage that takes `task->output`, run `pipeline`, and
 * close it. One thread at a time calls these. */
#pragma once

#include "expr/expr.h"
#include "filters/pipeline.h"
#include "gate/shared.h"
#include "query/plan.h"

enum { NO_HEADER_YET = EINPROGRESS };
/* How often to start again when a source is rewritten under us. */
enum { PLAN_ATTEMPTS = 4 };

struct plan {
    struct arena arena;
    struct engine *engine;
    struct reader *reader;
    struct reader *latest; /* the same user, under a policy that has changed nothing of this view */
    struct bell *bell;     /* for a view that follows */
    struct request request;
    struct view_identity identity;
    struct job *job;             /* only while planning */
    const struct target *target; /* of the node being wired */
    struct label_pool *labels;   /* NULL unless labels are tracked */
    struct consent_use *consents;
    struct release *releases;
    struct known_type *types;
    struct usage *usage;       /* these two are NULL if there is no audit log */
    struct audit_reads *reads; /* the outermost plan's alone */
    uint64_t files, bytes;     /* taken from its reader's share */
    uint64_t spilled;          /* bytes that it keeps on the disk for as long as it lasts */
    bool is_nested;            /* by plan_nest() */
    bool hides;                /* some table that it reads may have hidden cells */

    struct pipeline
        *pipeline;    /* it writes `task->output`; the caller adds the ordered stage to take it */
    struct buf head;  /* the bytes before the first row */
    struct buf notes; /* lines for the reader */
    struct buf steps; /* lines for `explain` */
    const struct table *verbatim; /* the view is this table as it stands; its index has the sizes */
};

/* Opens the sources, indexes them if need be, and finds every error that is not in a row. A view
 * that follows gets no pipeline while its table has no header; the bell rings when it is worth
 * another try. */
int plan_open(struct engine *engine, struct reader *reader, const char *folder, const char *name,
              struct bell *bell, struct job *job, struct plan **plan, struct error *err);
/* A request that others may be reading. `release(owner)` is called once it is not needed. */
struct shared_request {
    const struct request *request;
    void (*release)(void *owner);
    void *owner;
};
/* Likewise for a name that has been resolved for this reader. It releases it even on failure. */
int plan_resolved(struct engine *engine, struct reader *reader, struct shared_request shared,
                  struct bell *bell, struct job *job, struct plan **plan, struct error *err);
/* Likewise for an upload, whose target is given and must outlive the plan. */
int plan_staged(struct engine *engine, struct reader *reader, const struct target *target,
                struct job *job, struct plan **plan, struct error *err);

/* Hears of what can reach a view: the rows of a table (`column` is NULL), each of its columns that
 * is used, and each label that a process adds. Any of them may come twice. */
struct tracer {
    int (*column)(void *context, const char *table, const char *column, struct error *err);
    int (*label)(void *context, const char *label, struct error *err);
    void *context;
};

/* Plans a view that does not follow, and does not run it. */
int plan_trace(struct engine *engine, struct reader *reader, const char *path, struct job *job,
               const struct tracer *tracer, struct error *err);

/* Wires one node, whose input is `*pipeline` if it has one. An operator that keeps or drops rows,
 * or adds columns, adds to that pipeline. A source, and an operator that makes rows of its own, be
 * they fewer or more, puts a new pipeline in its place. */
typedef int plan_operator(struct plan *plan, const struct plan_node *node,
                          struct pipeline **pipeline, struct error *err);
/* Wires a node and all beneath it, as a pipeline of their own. */
plan_operator plan_wire;
/* For the expressions of the target being planned. */
struct expr_scope plan_scope(struct plan *plan, struct pipeline *pipeline);
/* A plan for a part of another, whose labels, notes and steps are its own. It has no pipeline yet.
 */
int plan_nest(const struct plan *outer, struct plan **plan, struct error *err);
void plan_close(struct plan *plan);

/* Adds a line to `explain`. It must not depend on any row. */
#define plan_step(plan, ...)                                                                       \
    (buf_printf(&(plan)->steps, __VA_ARGS__), buf_add_char(&(plan)->steps, '\n'))
