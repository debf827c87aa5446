#include "filters/inspect.h"

#include <unistd.h>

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
    if (!rc)
        rc = raw_table_bind(&raw, &arena, &opened.table->layout, &table->spec, err);
    if (!rc && !opened.table->volume)
        rc = fail(err, E2BIG, "its index cannot be stored; see --index-size, and the disk");
    arena_free(&arena);
    return rc;
}

uint64_t inspect_check(struct engine *engine, const struct reader *reader,
                       struct table_entry *table, struct job *job, struct buf *report)
{
    struct input input = {.metrics = &engine->metrics};
    struct error err;
    if (catalog_open(reader, table, &input.fd, &err)) {
        buf_printf(report, "%s: %s\n", table->file, err.message);
        return 1;
    }
    uint64_t faults = survey_table(&input, table->file, &table->spec, job, report);
    close(input.fd);
    return faults;
}
