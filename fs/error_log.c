/* A buffer of lines for each reader, whose oldest lines make way for new ones. */
#include "fs/error_log.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <time.h>

#include "base/util.h"
#include "fs/multimap.h"

enum { LOG_BYTES = 60 << 10 };

struct log {
    struct buf lines;
    struct multimap_link by_user;
    TAILQ_ENTRY(log) link;
};

struct error_log {
    size_t max_bytes;
    pthread_mutex_t lock;       /* guards all below */
    TAILQ_HEAD(logs, log) logs; /* the latest writer first */
    struct multimap by_user;
    size_t bytes;
};

int error_log_open(size_t max_bytes, struct error_log **error_log, struct error *err)
{
    struct error_log *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct error_log){.max_bytes = max_bytes, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&made->logs);
    *error_log = made;
    return 0;
}

static void drop_log(struct error_log *error_log, struct log *log)
{
    TAILQ_REMOVE(&error_log->logs, log, link);
    multimap_remove(&error_log->by_user, &log->by_user);
    error_log->bytes -= sizeof *log + log->lines.capacity;
    buf_free(&log->lines);
    free(log);
}

void error_log_close(struct error_log *error_log)
{
    if (!error_log)
        return;
    for (struct log *log = TAILQ_FIRST(&error_log->logs), *next; log; log = next) {
        next = TAILQ_NEXT(log, link);
        drop_log(error_log, log);
    }
    multimap_free(&error_log->by_user);
    free(error_log);
}

/* Whether some reader of lines or of UTF-8, or a terminal, would trip over it. */
static bool is_disruptive(uint32_t point)
{
    return point < ' ' || (point >= 0x7F && point < 0xA0) || point == 0x2028 || point == 0x2029 ||
           point >= UTF8_STRAY;
}

/* Escapes are those of view names, so the name in a line still opens the same query. */
static void add_escaped(struct buf *line, struct text text, bool is_name)
{
    while (text.len) {
        const char *start = text.data;
        uint32_t point = utf8_next(&text);
        bool ends_name = is_name && point == ':' && text.len && text.data[0] == ' ';
        if (!is_disruptive(point) && !ends_name)
            buf_add(line, start, (size_t)(text.data - start));
        else
            for (; start < text.data; start++)
                buf_printf(line, "%%%02X", (unsigned char)*start);
    }
}

void error_log_spell_time(char stamp[ERROR_LOG_TIME_BYTES + 1])
{
    struct tm fields;
    time_t now = time(NULL);
    strftime(stamp, ERROR_LOG_TIME_BYTES + 1, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &fields));
}

void error_log_spell_topic(struct buf *line, const char *folder, const char *name)
{
    buf_add_char(line, ' ');
    add_escaped(line, text_of(folder), true);
    if (*folder)
        buf_add_char(line, '/');
    add_escaped(line, text_of(name), true);
    buf_add_string(line, ": ");
}

static void format_line(struct buf *line, struct topic topic, struct text message)
{
    char stamp[ERROR_LOG_TIME_BYTES + 1] = "";
    error_log_spell_time(stamp);
    buf_add(line, stamp, ERROR_LOG_TIME_BYTES);
    error_log_spell_topic(line, topic.folder, topic.name);
    add_escaped(line, message, false);
    buf_add_char(line, '\n');
}

static struct log *find_log(struct error_log *error_log, uid_t uid)
{
    struct multimap_link *link = multimap_first(&error_log->by_user, uid);
    return link ? CONTAINER_OF(link, struct log, by_user) : NULL;
}

static struct log *bring_to_front(struct error_log *error_log, uid_t uid)
{
    struct log *log = find_log(error_log, uid);
    if (log) {
        TAILQ_REMOVE(&error_log->logs, log, link);
    } else {
        log = calloc(1, sizeof *log);
        if (!log)
            return NULL;
        multimap_add(&error_log->by_user, &log->by_user, uid);
        error_log->bytes += sizeof *log;
    }
    TAILQ_INSERT_HEAD(&error_log->logs, log, link);
    return log;
}

static size_t line_length(const char *line)
{
    return (size_t)((const char *)rawmemchr(line, '\n') - line) + 1;
}

static void remove_same(struct buf *lines, const struct buf *line)
{
    for (size_t at = 0, len; at < lines->len; at += len) {
        char *old = lines->data + at;
        len = line_length(old);
        if (len == line->len &&
            memcmp(old + ERROR_LOG_TIME_BYTES, line->data + ERROR_LOG_TIME_BYTES,
                   len - ERROR_LOG_TIME_BYTES) == 0) {
            lines->len -= len;
            memmove(old, old + len, lines->len - at);
            return;
        }
    }
}

static void append(struct error_log *error_log, struct log *log, const struct buf *line)
{
    struct buf *lines = &log->lines;
    size_t dropped = 0;
    while (dropped < lines->len && lines->len - dropped + line->len > LOG_BYTES)
        dropped += line_length(lines->data + dropped);
    if (dropped)
        buf_consume(lines, dropped);

    error_log->bytes -= lines->capacity;
    buf_add(lines, line->data, line->len);
    error_log->bytes += lines->capacity;
    lines->failed = false; /* the next line may find memory */

    struct log *quietest = TAILQ_LAST(&error_log->logs, logs);
    while (error_log->bytes > error_log->max_bytes && quietest != log) {
        struct log *next = TAILQ_PREV(quietest, logs, link);
        drop_log(error_log, quietest);
        quietest = next;
    }
}

static void record(struct error_log *error_log, struct topic topic, struct text message,
                   bool restate)
{
    struct buf line = {0};
    format_line(&line, topic, message);
    pthread_mutex_lock(&error_log->lock);
    struct log *log = line.failed ? NULL : bring_to_front(error_log, topic.uid);
    if (log && restate)
        remove_same(&log->lines, &line);
    if (log)
        append(error_log, log, &line);
    pthread_mutex_unlock(&error_log->lock);
    buf_free(&line);
}

void error_log_add(struct error_log *error_log, struct topic topic, const char *message)
{
    record(error_log, topic, text_of(message), false);
}

void error_log_restate(struct error_log *error_log, struct topic topic, const char *message)
{
    record(error_log, topic, text_of(message), true);
}

void error_log_add_notes(struct error_log *error_log, struct topic topic, const char *notes)
{
    while (*notes) {
        size_t len = strcspn(notes, "\n");
        record(error_log, topic, (struct text){notes, len}, false);
        notes += len + (notes[len] == '\n');
    }
}

void error_log_read(struct error_log *error_log, uid_t uid, struct buf *lines)
{
    pthread_mutex_lock(&error_log->lock);
    const struct log *log = find_log(error_log, uid);
    if (log && log->lines.len)
        buf_add(lines, log->lines.data, log->lines.len);
    pthread_mutex_unlock(&error_log->lock);
}
