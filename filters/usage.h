/* Which tables and columns a plan reads, for the audit log.
 *
 * A pipeline knows which of its slots are used. Sources say which table's column a slot holds, and
 * a stage that carries slots from one pipeline to another says so. If the policy has no audit log,
 * the plan has no usage, and these do nothing. */
#pragma once

#include "filters/scan.h"

/* The tables behind one source. All zeros is none. */
struct members {
    struct member *items;
    size_t count;
};

int usage_open(struct plan *plan, struct error *err);
/* `all` is the union that the scan has been added to, or NULL. */
int usage_add_member(struct plan *plan, struct members *members, const struct schema *all,
                     struct scan *scan, struct error *err);
/* For a pipeline that has no stage yet. */
int usage_add_source(struct plan *plan, const struct pipeline *pipeline,
                     const struct members *members, struct error *err);
/* `count` slots of `to`, starting at `first`, hold the listed slots of `from`; with NULL, the same
 * slots. Call it before `to` is carried any further. */
int usage_carry(struct plan *plan, struct pipeline *from, const uint32_t *slots,
                const struct pipeline *to, uint32_t first, uint32_t count, struct error *err);
/* Sets `plan->reads`, once the last stage is there, or there is to be no pipeline. */
int usage_finish(struct plan *plan, struct error *err);

/* What is read of one more table, which is bound to the columns that `pipeline` began with. */
int usage_of_newcomer(const struct scan *scan, const struct pipeline *pipeline,
                      const struct schema *schema, struct audit_reads **reads, struct error *err);
/* The tables alone, for a view that could not be planned. */
int usage_of_request(const struct request *request, struct audit_reads **reads, struct error *err);

/* A trace tells what can reach a view's reader. Unlike the audit log, it leaves out what lies
 * behind a view with `auths`, and what a process reads only for its other outputs. */
int usage_open_trace(struct plan *plan, struct error *err);
bool usage_traces(const struct plan *plan);
/* For a trace: a label that a process adds. */
int usage_add_label(struct plan *plan, const char *label, struct error *err);
/* The last that has been added, or NULL; and leaves out those after `earlier`, up to `latest`. */
struct source_use *usage_latest(const struct plan *plan);
void usage_disregard(struct source_use *latest, const struct source_use *earlier);
int usage_report(const struct plan *plan, const struct tracer *tracer, struct error *err);
