/* The keys `tables` and `columns` of a line. They can be long, so they are written once for a view,
 * and shared by all its lines. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/buf.h"

struct audit_names {
    const char **items;
    size_t count;
};

/* Starts as all zeros, and ends with arena_free(). A failure is remembered until the end. */
struct audit_lists {
    struct arena arena;
    struct audit_names tables, columns;
    bool lacks_columns; /* they are not known */
    size_t bytes;
    bool failed;
};

/* These copy the names, which may come twice and in any order. */
void audit_list_table(struct audit_lists *lists, const char *table);
void audit_list_column(struct audit_lists *lists, const char *table, const char *column);

/* It never changes, and any thread may use it. */
struct audit_reads {
    atomic_uint references;
    struct buf fields;
};

/* E2BIG if no line could hold them. */
int audit_reads_make(struct audit_lists *lists, struct audit_reads **reads, struct error *err);
/* Both take NULL. */
struct audit_reads *audit_reads_hold(struct audit_reads *reads);
void audit_reads_release(struct audit_reads *reads);
