/* cridfs who: who sees a table or a column, and how much of it. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/suggest.h"
#include "base/util.h"
#include "cli/aligned.h"
#include "cli/progress.h"
#include "cli/review/people.h"
#include "cli/review/views.h"
#include "policy/policy.h"

struct share_of_table {
    const struct person *person;
    struct digest auths;
    uint64_t rows, cells, masked;
};

struct inquiry {
    struct cli_workspace *workspace;
    const char *path, *column;
    bool is_table;
    uint64_t size;
    struct share_of_table *shares;
    size_t count;
    struct text_map measured; /* the shares, by their `auths` */
};

static int count_share(struct inquiry *inquiry, struct reader *reader, struct review *review,
                       struct arena *arena, struct error *err)
{
    struct cli_workspace *workspace = inquiry->workspace;
    int rc = inquiry->is_table
                 ? review_table(workspace->engine, (const struct reader *[]){reader, NULL},
                                inquiry->path, arena, &workspace->job, review, err)
                 : review_view(workspace, (struct reader *[]){reader, NULL}, inquiry->path, arena,
                               review, err);
    return rc || !review->faults[BEFORE].code ? rc : (*err = review->faults[BEFORE]).code;
}

static int measure(struct inquiry *inquiry, struct reader *reader, struct share_of_table *share,
                   struct error *err)
{
    struct digester digester;
    digest_begin(&digester);
    auths_digest(&reader->auths, &digester);
    share->auths = digest_end(&digester);
    const struct text key = {(const char *)&share->auths, sizeof share->auths};
    const struct share_of_table *alike = text_map_get(&inquiry->measured, key);
    if (alike) {
        *share = (struct share_of_table){share->person, alike->auths, alike->rows, alike->cells,
                                         alike->masked};
        return 0;
    }
    if (!text_map_put(&inquiry->measured, &inquiry->workspace->arena, key, share))
        return fail_memory(err);
    struct arena scratch = {0};
    struct review review;
    int rc = count_share(inquiry, reader, &review, &scratch, err);
    for (size_t c = 0; !rc && c < review.column_count; c++) {
        if (!inquiry->column ||
            text_same_name(text_of(review.columns[c].name), text_of(inquiry->column))) {
            share->cells += review.columns[c].cells;
            share->masked += review.columns[c].masked;
        }
    }
    share->rows = inquiry->column ? share->cells : review.rows;
    arena_free(&scratch);
    return rc;
}

static int require_column(const struct inquiry *inquiry, const struct review *review,
                          struct error *err)
{
    struct suggestion suggestion = suggestion_for(text_of(inquiry->column));
    for (size_t c = 0; c < review->column_count; c++) {
        if (text_same_name(text_of(review->columns[c].name), text_of(inquiry->column)))
            return 0;
        suggestion_offer(&suggestion, review->columns[c].name);
    }
    return fail(err, EINVAL, "no column '%s'%s", text_shown(text_of(inquiry->column)).string,
                suggestion.hint);
}

/* As one who sees all, so that a slip of the pen is not taken for "nobody". */
static int find_subject(struct inquiry *inquiry, struct reader *overseer, struct error *err)
{
    struct arena *arena = &inquiry->workspace->arena;
    struct table_entry entry = {0};
    struct review review;
    int rc = views_find(&overseer->policy->views, text_of(inquiry->path))
                 ? 0
                 : catalog_table(overseer, NULL, inquiry->path, arena, &entry, err);
    inquiry->is_table = !rc && entry.path && !entry.is_raw;
    inquiry->size = MAX(entry.stamp.size, 1);
    if (rc == ENOENT &&
        !catalog_folder(overseer, NULL, inquiry->path, &entry.stamp, &(struct error){0}))
        rc = 0;
    if (rc || !inquiry->column || (rc = count_share(inquiry, overseer, &review, arena, err)))
        return rc;
    return require_column(inquiry, &review, err);
}

static int measure_all(struct inquiry *inquiry, const struct people *people, struct error *err)
{
    struct cli_workspace *workspace = inquiry->workspace;
    struct progress progress = {&workspace->engine->metrics.scanned_bytes,
                                .total = inquiry->size * people->count};
    inquiry->shares = ARENA_NEW(&workspace->arena, struct share_of_table, people->count);
    int rc = inquiry->shares ? 0 : fail_memory(err);
    for (; !rc && inquiry->count < people->count; inquiry->count++) {
        struct share_of_table *share = &inquiry->shares[inquiry->count];
        struct reader *reader;
        share->person = &people->items[inquiry->count];
        progress_begin_step(&progress, share->person->name, inquiry->size);
        if (!(rc = person_reader(share->person, workspace->engine->site, &workspace->job, &reader,
                                 err)) &&
            reader)
            rc = measure(inquiry, reader, share, err);
        reader_release(reader);
        progress_end_step(&progress);
    }
    return rc;
}

static int largest_first(const void *left, const void *right)
{
    const struct share_of_table *a = left, *b = right;
    const uint64_t keys[][2] = {{a->cells, b->cells}, {b->masked, a->masked}, {a->rows, b->rows}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] > keys[i][1] ? -1 : 1;
    return (a->person > b->person) - (a->person < b->person);
}

static int print_json(const struct inquiry *inquiry, struct error *err)
{
    json_t *list = json_array();
    bool failed = false;
    for (const struct share_of_table *share = inquiry->shares;
         share < inquiry->shares + inquiry->count; share++) {
        if (!share->rows || !person_is_named(share->person))
            continue;
        json_t *item = json_pack("{s:o,s:I,s:I}", "user", json_text(share->person->name), "rows",
                                 (json_int_t)share->rows, "cells", (json_int_t)share->cells);
        if (share->masked)
            failed |= json_object_set_new(item, "masked", json_integer((json_int_t)share->masked));
        failed |= json_array_append_new(list, item);
    }
    return json_print(list, failed, err);
}

static int print_table(const struct inquiry *inquiry, struct error *err)
{
    struct arena *arena = &inquiry->workspace->arena;
    struct aligned table = {arena, .columns = 4, .to_the_right = 0xE};
    aligned_add_row(&table, (const char *[]){"USER", "ROWS", "CELLS", "MASKED"});
    for (const struct share_of_table *share = inquiry->shares;
         share < inquiry->shares + inquiry->count; share++)
        if (share->rows)
            aligned_add_row(&table, (const char *[]){person_title(share->person, arena),
                                                     count_text(arena, share->rows),
                                                     count_text(arena, share->cells),
                                                     count_text(arena, share->masked)});
    if (table.rows > 1 || table.failed)
        return aligned_print(&table, err);
    puts("Nobody sees any of it.");
    return 0;
}

static int inquire(struct cli_workspace *workspace, struct error *err)
{
    const struct invocation *call = workspace->call;
    struct inquiry inquiry = {workspace, call->args[1], .column = call->options[OPTION_COLUMN]};
    struct site *site = workspace->engine->site;
    struct people people;
    struct reader *overseer;
    int rc = site_overseer(site, &overseer, err);
    if (rc)
        return rc;
    if (find_subject(&inquiry, overseer, err))
        rc = fail_within(err, "%s", text_shown(text_of(inquiry.path)).string);
    reader_release(overseer);
    if (rc ||
        (rc = people_find(workspace, (struct site *[]){site, NULL},
                          inquiry.is_table ? inquiry.path : NULL, &people, err)) ||
        (rc = measure_all(&inquiry, &people, err)))
        return rc;
    qsort(inquiry.shares, inquiry.count, sizeof *inquiry.shares, largest_first);
    return (call->options[OPTION_JSON] ? print_json : print_table)(&inquiry, err);
}

int command_who(const struct invocation *call, struct error *err)
{
    return workspace_run(call, inquire, err);
}
