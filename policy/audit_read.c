/* A line with no seal is held back: only the hash of the next can show that a crash tore it. */
#include "policy/audit_read.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NOT_A_LINE "this is not a line of an audit log"

struct audit_reading {
    const char *path;
    audit_visitor *visit;
    void *context;
    struct audit_summary *summary;
    uint64_t number;
    struct buf held;
    uint64_t held_lines;
};

static void find_fault(struct audit_reading *reading, uint64_t number, const char *cause)
{
    if (!reading->summary->fault.code)
        error_set(&reading->summary->fault, EIO, "%s:%" PRIu64 ": %s", reading->path, number,
                  cause);
}

static const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool read_entry(const json_t *object, struct audit_entry *entry)
{
    const json_t *uid = json_object_get(object, "uid");
    *entry = (struct audit_entry){.time = string_at(object, "time"),
                                  .event = string_at(object, "event"),
                                  .view = string_at(object, "view"),
                                  .purpose = string_at(object, "purpose"),
                                  .result = string_at(object, "result"),
                                  .uid = (uid_t)json_integer_value(uid),
                                  .tables = json_object_get(object, "tables"),
                                  .columns = json_object_get(object, "columns"),
                                  .line = object};
    return entry->time && entry->event && entry->result && json_is_integer(uid);
}

static void count_torn(struct audit_reading *reading, uint64_t first)
{
    if (!reading->summary->torn)
        reading->summary->first_torn = first;
    reading->summary->torn += reading->held_lines;
}

static void begin_chain(struct audit_reading *reading, const json_t *object)
{
    struct audit_summary *summary = reading->summary;
    const char *before = string_at(object, "continues");
    if (!json_object_get(object, "continues"))
        find_fault(reading, reading->number, "the log does not begin here: lines are missing");
    if (before && strlen(before) == AUDIT_HASH_DIGITS &&
        strspn(before, "0123456789abcdef") == AUDIT_HASH_DIGITS)
        memcpy(summary->continues.string, before, AUDIT_HASH_DIGITS);
    summary->last = summary->continues;
}

static void check_link(struct audit_reading *reading, const json_t *object, struct text body,
                       const struct audit_hash *claimed)
{
    struct audit_summary *summary = reading->summary;
    uint64_t first_held = reading->number - reading->held_lines;
    if (json_is_true(json_object_get(object, "torn")))
        count_torn(reading, first_held);
    else if (reading->held_lines)
        find_fault(reading, first_held, NOT_A_LINE);
    if (!summary->lines)
        begin_chain(reading, object);
    struct text torn = {reading->held.data, reading->held.len};
    if (strcmp(audit_line_hash(&summary->last, torn, body).string, claimed->string) != 0)
        find_fault(reading, reading->number,
                   "the chain breaks: this line was changed or moved, or one before it is missing");
    summary->last = *claimed;
    summary->lines++;
    summary->lost += (uint64_t)json_integer_value(json_object_get(object, "lost"));
    reading->held.len = reading->held_lines = 0;
}

/* What a crash cuts short is never a whole object, so the next writer cannot vouch for one. */
static void hold(struct audit_reading *reading, struct text line)
{
    json_t *object = json_loadb(line.data, line.len, 0, NULL);
    if (object)
        find_fault(reading, reading->number, "this line does not end in a hash");
    json_decref(object);
    if (reading->held.len <= AUDIT_MAX_TORN_BYTES)
        buf_add(&reading->held, line.data, line.len);
    reading->held_lines++;
}

/* `line` has its LF, if any. */
static void read_line(struct audit_reading *reading, struct text line)
{
    struct text bare = {line.data, line.len - (line.data[line.len - 1] == '\n')};
    struct audit_hash claimed;
    reading->number++;
    if (!audit_line_is_sealed(bare, &claimed)) {
        hold(reading, line);
        return;
    }
    json_t *object = json_loadb(bare.data, bare.len, JSON_REJECT_DUPLICATES, NULL);
    struct audit_entry entry;
    if (!read_entry(object, &entry))
        find_fault(reading, reading->number - reading->held_lines, NOT_A_LINE);
    else if (reading->visit)
        reading->visit(&entry, reading->context);
    check_link(reading, object, (struct text){bare.data, bare.len - AUDIT_SEAL_BYTES}, &claimed);
    json_decref(object);
}

/* No writer has come since a crash, or one is at work now. */
static void check_end(struct audit_reading *reading)
{
    const struct buf *held = &reading->held;
    uint64_t first = reading->number + 1 - reading->held_lines;
    if (!held->len)
        return;
    bool may_be_torn = held->data[0] == '{' || held->data[0] == '\0';
    if (may_be_torn && !memchr(held->data, '\n', held->len))
        count_torn(reading, first);
    else
        find_fault(reading, first, NOT_A_LINE);
}

int audit_read(const char *path, audit_visitor *visit, void *context, struct audit_summary *summary,
               struct error *err)
{
    *summary = (struct audit_summary){0};
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_system(err, "cannot read %s", path);
    struct audit_reading reading = {
        .path = path, .visit = visit, .context = context, .summary = summary};
    char *line = NULL;
    size_t room = 0;
    for (ssize_t len; !feof(file) && (len = getline(&line, &room, file)) > 0;)
        read_line(&reading, (struct text){line, (size_t)len});
    int code =
        feof(file) ? buf_check(&reading.held, err) : fail_system(err, "cannot read %s", path);
    check_end(&reading);
    free(line);
    buf_free(&reading.held);
    fclose(file);
    return code;
}

static struct text text_at(const json_t *array, size_t index)
{
    const char *string = json_string_value(json_array_get(array, index));
    return text_of(string ? string : "");
}

/* Whether `path` is `table`, or that followed by one of `marks`. */
static bool starts_with(struct text path, struct text table, const char *marks)
{
    return table.len && path.len >= table.len && memcmp(path.data, table.data, table.len) == 0 &&
           (path.len == table.len || strchr(marks, path.data[table.len]) ||
            table.data[table.len - 1] == '/');
}

static bool is_view_of(const struct audit_entry *entry, struct text table)
{
    return entry->view && starts_with(text_of(entry->view), table, "?@/");
}

static bool lists_table(const struct audit_entry *entry, struct text table)
{
    for (size_t i = 0; i < json_array_size(entry->tables); i++)
        if (starts_with(text_at(entry->tables, i), table, "/"))
            return true;
    return false;
}

bool audit_tells_of_table(const struct audit_entry *entry, const char *table)
{
    return lists_table(entry, text_of(table)) || is_view_of(entry, text_of(table));
}

/* `owner` is what stands before a colon in `columns`. An empty `table` is any. */
static bool is_owner(const struct audit_entry *entry, struct text owner, struct text table)
{
    bool is_whole_folder = text_equal(owner, text_of("*")) || text_ends_with(owner, "/*");
    if (is_whole_folder)
        return !table.len || lists_table(entry, table);
    return (!table.len || starts_with(owner, table, "/")) && lists_table(entry, owner);
}

static bool lists_column(const struct audit_entry *entry, struct text table, struct text column)
{
    for (size_t i = 0; i < json_array_size(entry->columns); i++) {
        const char *item = text_at(entry->columns, i).data;
        for (const char *colon = item; (colon = strchr(colon, ':')); colon++)
            if (text_same_name(text_of(colon + 1), column) &&
                is_owner(entry, (struct text){item, (size_t)(colon - item)}, table))
                return true;
    }
    return false;
}

/* A colon may be part of a table's name or of a column's, so each one is tried. */
bool audit_tells_of_column(const struct audit_entry *entry, const char *table, const char *column)
{
    /* A named view has no columns of its own. */
    bool is_source = table && lists_table(entry, text_of(table));
    if (lists_column(entry, text_of(is_source ? table : ""), text_of(column)))
        return true;
    for (const char *colon = column; (colon = strchr(colon, ':')); colon++)
        if (lists_column(entry, (struct text){column, (size_t)(colon - column)},
                         text_of(colon + 1)))
            return true;
    return false;
}

bool audit_lacks_columns(const struct audit_entry *entry)
{
    return !entry->columns &&
           (strcmp(entry->event, "open") == 0 || strcmp(entry->event, "compute") == 0 ||
            strcmp(entry->event, "stat") == 0);
}
