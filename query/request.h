/* What a view's name refers to, for one reader: the table, the query, and the files behind them.
 *
 * request_resolve() finds the targets, refuses what the reader may not ask, and binds the plan
 * (query/plan.h). It looks at no file's content. A run brings the stamps of its tables up to date,
 * so a request that is shared is copied for each run. */
#pragma once

#include "policy/catalog.h"
#include "policy/programs.h"
#include "policy/views.h"
#include "query/query.h"
#include "query/version.h"

enum target_kind {
    TARGET_TABLE,
    TARGET_RAW,
    TARGET_FOLDER,
    TARGET_VIEW,
    TARGET_PROCESS,
    TARGET_RELEASE
};

struct join;
struct plan_node;

/* Something that has rows, with its query. */
struct target {
    const struct target *outer; /* that reads or joins it; NULL for the view asked for */
    enum target_kind kind;
    const char *path;
    const char *keys; /* as written; "" for the plain view */
    struct query query;
    struct table_entry *tables;
    size_t table_count;
    const struct named_view *view; /* for the last three kinds */
    const struct program *program; /* of a process */
    struct target *inputs; /* a view's `from`; a process's `on` blocks; the view that is released */
    size_t input_count;
    struct join *joins;             /* one for each of the query's */
    const struct plan_node *source; /* the plan of its rows before its own query */
    /* These come from the targets around it, and from its own query. */
    struct auths auths;
    bool bad_is_null;
    const struct purpose *purpose; /* or NULL */
    bool tracks_labels;
    uint64_t min_group;               /* for its own groups, or those of its input; or 0 */
    const struct error *secret_fault; /* of a release, in place of its input */
    bool in_policy;
    char separator; /* of an upload's output; else 0 */
    int64_t late;
    bool follows; /* never a join's */
};

struct join {
    struct target target;
    struct query_join keys;
};

/* What a target reads, by number: its inputs, and then what it joins. NULL past the last. */
static inline struct target *target_part(const struct target *target, size_t number)
{
    if (number < target->input_count)
        return &target->inputs[number];
    number -= target->input_count;
    return number < target->query.join.count ? &target->joins[number].target : NULL;
}

struct filter_call {
    struct filter_call *next;
    const struct filter *filter;
    const char **environment; /* `CRIDFS_ARG_K=v`, ending with NULL */
    struct stamp stamp;       /* of its program, before it ran: it may be replaced meanwhile */
    bool is_secret;           /* it is inside a view with `auths` */
};

struct request {
    struct arena *arena;
    const struct reader *reader;
    const char *path; /* folder and name */
    struct target target;
    struct filter_call *filters; /* in the order in which they run */
    /* The named view that has a filter of its own, or NULL. It alone says how the rows are written:
     * in another format, they could slip through that filter. */
    struct target *written_as;
    int64_t deadline; /* the shortest in it, in nanoseconds; or 0 */
    unsigned targets; /* how many there are in all */
    const struct plan_node *plan;
    struct target **bound; /* the targets that the plan's nodes refer to; `target` is the first */
    unsigned bound_count;
};

/* All of it lives in `arena`, and it must not be moved. ENOENT if the reader may not know of it. */
int request_resolve(struct request *request, struct arena *arena, const struct reader *reader,
                    const char *folder, const char *name, struct error *err);

/* A copy with targets and tables of its own. It shares the plan and all text with `from`. */
int request_copy(struct request *copy, struct arena *arena, const struct request *from,
                 struct error *err);

/* From the stamps that the request's tables have now. ESTALE if `version=` names another. */
int request_identify(const struct request *request, struct view_identity *identity,
                     struct error *err);
/* Equal keys mean that a target has equal rows before its own query. */
struct digest request_source_key(const struct request *request, const struct target *target);
/* Likewise for all the outputs of a process. */
struct digest request_run_key(const struct request *request, const struct target *process);
/* Of all that decides what the reader may see of the request's tables. */
struct digest request_terms(const struct request *request);
/* The purpose that it is read for, or that a view within it states; or NULL. */
const char *request_purpose(const struct target *target);

/* Whether any table that it reads has a subject. */
bool request_has_subject(const struct target *target);

/* admission.c, for request.c: passes purposes, `labels`, `follow` and `min_group` down from a
 * resolved target, and refuses what they forbid. */
int admit_target(struct request *request, struct target *target, struct error *err);
/* Keeps the error from the reader, unless it is no fault of the view. */
int admit_secret_fault(struct request *request, struct target *release, struct error *err);

/* overrides.c: what `set` says for a process, outermost first; and EINVAL if a resolved target's
 * own names a setting that it cannot reach. */
struct override;
int overrides_gather(struct arena *arena, const struct target *target,
                     const struct override **overrides, struct error *err);
int overrides_check(const struct target *target, struct error *err);

/* calls.c: finds the filters of a resolved request, and refuses whatever asks for rows where there
 * are only bytes. */
int calls_resolve(struct request *request, struct error *err);
/* `NAME` or `NAME(k=v,…)`, whoever may call it. */
int call_parse(struct arena *arena, const char *text, const struct filters *filters,
               struct filter_call *call, struct error *err);
