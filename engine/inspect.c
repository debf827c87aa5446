#include "engine/inspect.h"

#include <inttypes.h>

#include "base/util.h"
#include "engine/view.h"
#include "gate/opened.h"
#include "index/raw.h"
#include "index/survey.h"
#include "policy/policy.h"

int inspect_index(struct engine *engine, const struct reader *reader, struct table_entry *table,
                  struct job *job, struct error *err)
{
    struct arena arena = {0};
    struct opened opened;
    struct raw_table raw;
    int rc = opened_get(&opened, &arena, engine, reader, table, job, err);
    if (!rc && opened.table->facts.fault.code)
        rc = (*err = opened.table->facts.fault).code;
    if (!rc)
        rc = raw_table_bind(&raw, &arena, opened.table, &table->spec, err);
    if (!rc && !opened.table->volume)
        rc = fail(err, E2BIG, "its index cannot be stored; see --index-size, and the disk");
    arena_free(&arena);
    return rc;
}

static uint64_t check_purposes(const struct policy *policy, const struct table_entry *table,
                               struct buf *report)
{
    if (table->spec.consents && !table->spec.purposes_count)
        buf_printf(report,
                   "%s: warning: it has 'consents' but no 'purposes', so no consent is asked\n",
                   table->file);
    for (size_t i = 0; i < policy->purposes.count; i++) {
        struct error err;
        if (purposes_admit(&table->spec, &policy->purposes.items[i], &err) == EIO) {
            buf_printf(report, "%s:1: %s\n", table->file, err.message);
            return 1;
        }
    }
    return 0;
}

static uint64_t check_unlisted(const struct table_entry *table, const struct layout *layout,
                               struct arena *arena, struct buf *report)
{
    struct label_sources sources;
    struct error told; /* by the survey */
    if (label_sources_bind(&sources, arena, layout, &table->spec, &told))
        return 0;
    uint64_t faults = 0;
    for (uint32_t i = 0; i < sources.columns.count; i++) {
        const struct field *column = &sources.columns.fields[i];
        if (!sources.fields[column->slot].is_unlisted)
            continue;
        buf_printf(report,
                   "%s:%" PRIu64
                   ": column '%s' is in neither 'public' nor 'columns', so nobody gets it\n",
                   table->file, MAX(layout->form.header_line, 1),
                   text_shown(text_of(column->name)).string);
        faults++;
    }
    return faults;
}

uint64_t inspect_check(struct engine *engine, const struct reader *reader,
                       struct table_entry *table, struct job *job, struct buf *report)
{
    struct arena arena = {0};
    struct opened opened;
    struct error err;
    uint64_t faults = 1;
    if (opened_get(&opened, &arena, engine, reader, table, job, &err))
        buf_printf(report, "%s:1: %s\n", table->file, err.message);
    else
        faults = survey_table(opened.table, &opened.input, table->file, &table->spec, job, report) +
                 check_unlisted(table, &opened.table->layout, &arena, report);
    faults += check_purposes(reader->policy, table, report);
    arena_free(&arena);
    return faults;
}

static int try_view(struct engine *engine, struct reader *reader, const char *path, struct job *job,
                    struct error *err)
{
    struct view *view;
    struct result *result;
    int rc = view_find(engine, reader, "", path, &view, err);
    if (rc)
        return rc == ENOENT ? fail(err, ENOENT, "it reads a table that is not served") : rc;
    if (!view_is_stream(view) && !(rc = view_compute(view, job, &result, err)))
        result_release(result);
    view_release(view);
    return rc;
}

uint64_t inspect_views(struct engine *engine, struct job *job, struct buf *report)
{
    struct reader *reader;
    struct error err;
    if (site_overseer(engine->site, &reader, &err)) {
        buf_printf(report, "%s\n", err.message);
        return 1;
    }
    const struct policy *policy = reader->policy;
    uint64_t faults = 0;
    for (size_t i = 0; i < policy->views.count; i++) {
        const struct named_view *view = &policy->views.items[i];
        /* EACCES: it leaves the purpose to its readers. */
        if (try_view(engine, reader, view->path, job, &err) &&
            (err.code != EACCES || view->is_released)) {
            buf_printf(report, "%s:%u: view '%s': %s\n", policy->path, view->line, view->path,
                       err.message);
            faults++;
        }
    }
    reader_release(reader);
    return faults;
}
