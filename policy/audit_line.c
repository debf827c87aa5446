/* Lines are written by hand, since the hash is of their very bytes and a name need not be UTF-8. */
#include "policy/audit_line.h"

#include <sodium.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/moment.h"
#include "base/util.h"

#define SEAL_START ",\"hash\":\""
#define SEAL_END "\"}"

static const char *const EVENTS[] = {
    [AUDIT_COMPUTE] = "compute", [AUDIT_STAT] = "stat",     [AUDIT_OPEN] = "open",
    [AUDIT_REFUSE] = "refuse",   [AUDIT_UPLOAD] = "upload", [AUDIT_RELOAD] = "reload",
    [AUDIT_DEPLOY] = "deploy",   [AUDIT_DELETE] = "delete",
};

bool audit_is_unprintable(uint32_t point)
{
    return point < 0x20 || (point >= 0x7F && point <= 0x9F) || point == 0x61C ||
           (point >= 0x200B && point <= 0x200F) || (point >= 0x2028 && point <= 0x202E) ||
           (point >= 0x2060 && point <= 0x206F) || point == 0xFEFF;
}

/* JSON has no spelling for a stray byte, so it gets the one that it has in a view's name. */
static void add_point(struct buf *line, uint32_t point)
{
    char bytes[4];
    if (point >= UTF8_STRAY)
        buf_printf(line, "%%%02X", point - UTF8_STRAY);
    else if (audit_is_unprintable(point))
        buf_printf(line, "\\u%04x", point);
    else if (point == '"' || point == '\\')
        buf_printf(line, "\\%c", (char)point);
    else
        buf_add(line, bytes, utf8_put(bytes, point));
}

/* Appends any bytes as a JSON string. */
static void add_string(struct buf *line, struct text text)
{
    buf_add_char(line, '"');
    while (text.len)
        add_point(line, utf8_next(&text));
    buf_add_char(line, '"');
}

static void add_field(struct buf *line, const char *key, const char *value)
{
    buf_printf(line, ",\"%s\":%s", key, value ? "" : "null");
    if (value)
        add_string(line, text_of(value));
}

static void add_auths(struct buf *line, const struct auths *auths)
{
    enum { MOST_GRANTED = 256 };
    const size_t count = MIN(auths_count(auths), auths->count + MOST_GRANTED);
    buf_add_string(line, ",\"auths\":[");
    for (size_t i = 0; i < count; i++) {
        buf_add_string(line, i ? "," : "");
        add_string(line, auths_at(auths, i));
    }
    buf_add_char(line, ']');
    if (count < auths_count(auths))
        buf_printf(line, ",\"more_auths\":%zu", auths_count(auths) - count);
}

void audit_line_describe(const struct audit_record *record, struct buf *line)
{
    struct timespec now;
    char time[MOMENT_TEXT_SIZE];
    clock_gettime(CLOCK_REALTIME, &now);
    moment_format((struct moment){.seconds = now.tv_sec}, false, time);
    buf_printf(line, AUDIT_LINE_START "%s.%03dZ\",\"uid\":%u", time,
               (int)(now.tv_nsec / MILLISECOND), record->uid);
    if (record->is_assumed)
        buf_printf(line, ",\"by\":%u", geteuid());
    const char *result = record->code ? strerrorname_np(record->code) : "ok";
    add_field(line, "event", EVENTS[record->event]);
    add_field(line, "view", record->view);
    add_field(line, "purpose", record->purpose);
    add_field(line, "result", result ? result : "EIO");
    if (record->program)
        add_field(line, "sha256", record->program);
    if (record->auths)
        add_auths(line, record->auths);
    if (record->policy)
        add_field(line, "policy", digest_hex(record->policy).string);
}

struct audit_hash audit_line_hash(const struct audit_hash *before, struct text torn,
                                  struct text body)
{
    uint8_t bytes[AUDIT_HASH_DIGITS / 2];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof bytes);
    crypto_generichash_update(&state, (const uint8_t *)before->string, strlen(before->string));
    crypto_generichash_update(&state, (const uint8_t *)torn.data, torn.len);
    crypto_generichash_update(&state, (const uint8_t *)body.data, body.len);
    crypto_generichash_final(&state, bytes, sizeof bytes);
    struct audit_hash hash;
    sodium_bin2hex(hash.string, sizeof hash.string, bytes, sizeof bytes);
    return hash;
}

void audit_line_seal(const struct audit_hash *hash, struct buf *line)
{
    buf_printf(line, SEAL_START "%s" SEAL_END "\n", hash->string);
}

bool audit_line_is_sealed(struct text text, struct audit_hash *hash)
{
    if (text.len < AUDIT_SEAL_BYTES)
        return false;
    const char *seal = text.data + text.len - AUDIT_SEAL_BYTES;
    const char *digits = seal + strlen(SEAL_START);
    if (memcmp(seal, SEAL_START, strlen(SEAL_START)) != 0 ||
        memcmp(digits + AUDIT_HASH_DIGITS, SEAL_END, strlen(SEAL_END)) != 0)
        return false;
    struct audit_hash found = {0};
    memcpy(found.string, digits, AUDIT_HASH_DIGITS);
    if (strspn(found.string, "0123456789abcdef") != AUDIT_HASH_DIGITS)
        return false;
    *hash = found;
    return true;
}

enum { MOST_BYTES = AUDIT_MAX_TORN_BYTES / 2 };

static void add_name(struct audit_lists *lists, struct audit_names *names, const char *name)
{
    const char **items = arena_extend(&lists->arena, names->items, names->count, sizeof name);
    if ((lists->failed |= !items || !name))
        return;
    names->items = items;
    items[names->count++] = name;
    lists->bytes += strlen(name);
}

void audit_list_table(struct audit_lists *lists, const char *table)
{
    if (lists->bytes <= MOST_BYTES)
        add_name(lists, &lists->tables, arena_string(&lists->arena, table));
}

void audit_list_column(struct audit_lists *lists, const char *table, const char *column)
{
    if (lists->bytes <= MOST_BYTES)
        add_name(lists, &lists->columns, arena_printf(&lists->arena, "%s:%s", table, column));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_list(struct buf *fields, const char *key, struct audit_names *names)
{
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    buf_printf(fields, ",\"%s\":[", key);
    for (size_t i = 0; i < names->count; i++) {
        if (i && strcmp(names->items[i], names->items[i - 1]) == 0)
            continue;
        buf_add_string(fields, i ? "," : "");
        add_string(fields, text_of(names->items[i]));
    }
    buf_add_char(fields, ']');
}

int audit_reads_make(struct audit_lists *lists, struct audit_reads **reads, struct error *err)
{
    struct audit_reads *made = lists->failed ? NULL : malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct audit_reads){.references = 1};
    add_list(&made->fields, "tables", &lists->tables);
    if (!lists->lacks_columns)
        add_list(&made->fields, "columns", &lists->columns);
    int rc = buf_check(&made->fields, err);
    if (!rc && (lists->bytes > MOST_BYTES || made->fields.len > MOST_BYTES))
        rc = fail(err, E2BIG, "the view reads more tables and columns than the audit log can name");
    if (rc)
        audit_reads_release(made);
    else
        *reads = made;
    return rc;
}

struct audit_reads *audit_reads_hold(struct audit_reads *reads)
{
    if (reads)
        reads->references++;
    return reads;
}

void audit_reads_release(struct audit_reads *reads)
{
    if (!reads || --reads->references)
        return;
    buf_free(&reads->fields);
    free(reads);
}
