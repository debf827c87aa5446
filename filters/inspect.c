#include "filters/inspect.h"

#include "filters/opened.h"
#include "index/raw.h"
#include "index/survey.h"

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
        faults = survey_table(opened.table, &opened.input, table->file, &table->spec, job, report);
    arena_free(&arena);
    return faults;
}
