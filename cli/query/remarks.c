#include "cli/query/remarks.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/workspace.h"

enum { MOST_BYTES = 1 << 20 };

/* With its line end. */
static struct text take_line(struct text *lines)
{
    const char *end = memchr(lines->data, '\n', lines->len);
    const struct text line = {lines->data, end ? (size_t)(end - lines->data) + 1 : lines->len};
    *lines = (struct text){lines->data + line.len, lines->len - line.len};
    return line;
}

static struct text text_in(const struct buf *buf)
{
    return (struct text){buf->data, buf->len};
}

static size_t count_of(struct text line, struct text lines)
{
    size_t count = 0;
    while (lines.len)
        count += text_equal(take_line(&lines), line);
    return count;
}

/* A log that cannot be read has no lines: the view's own failure then says why. */
static struct buf read_own_lines(const struct remarks *remarks)
{
    struct buf all = {0}, own = {0};
    const struct text topic = text_in(&remarks->topic);
    int fd = open(remarks->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return own;
    read_rest(fd, MOST_BYTES, &all);
    close(fd);
    for (struct text rest = text_in(&all); rest.len;) {
        const struct text line = take_line(&rest);
        if (line.len > ERROR_LOG_TIME_BYTES + topic.len &&
            text_equal((struct text){line.data + ERROR_LOG_TIME_BYTES, topic.len}, topic))
            buf_add(&own, line.data, line.len);
    }
    buf_free(&all);
    return own;
}

static struct text message_of(const struct remarks *remarks, struct text line)
{
    const size_t start = ERROR_LOG_TIME_BYTES + remarks->topic.len;
    return (struct text){line.data + start, line.len - start};
}

void remarks_open(struct remarks *remarks, const char *mount, const char *folder, const char *name)
{
    *remarks = (struct remarks){0};
    snprintf(remarks->path, sizeof remarks->path, "%s/" STATUS_FOLDER "/errors", mount);
    error_log_spell_time(remarks->since);
    error_log_spell_topic(&remarks->topic, folder, name);
    remarks->before = read_own_lines(remarks);
}

/* Each `stat` and `open` of the view repeats its notes, whoever makes it. */
static void print_once(struct remarks *remarks, struct text message)
{
    if (count_of(message, text_in(&remarks->said)))
        return;
    if (remarks->said.len > MOST_BYTES)
        remarks->said.len = 0;
    const size_t start = remarks->said.len;
    buf_add(&remarks->said, message.data, message.len);
    if (!remarks->said.failed)
        print_remarks("note", buf_string(&remarks->said) + start);
}

static void print_new(struct remarks *remarks, struct text lines)
{
    for (struct text rest = lines; rest.len;) {
        const struct text line = take_line(&rest);
        if (count_of(line, lines) > count_of(line, text_in(&remarks->before)))
            print_once(remarks, message_of(remarks, line));
    }
}

void remarks_print_notes(struct remarks *remarks)
{
    struct buf now = read_own_lines(remarks);
    print_new(remarks, text_in(&now));
    buf_free(&remarks->before);
    remarks->before = now;
}

/* A refusal that is repeated replaces its line, so only its time shows that it is new. */
bool remarks_explain(struct remarks *remarks, int code, struct error *err)
{
    struct buf now = read_own_lines(remarks);
    struct text last = {0};
    for (struct text rest = text_in(&now); rest.len;)
        last = take_line(&rest);
    const bool is_found = last.len && memcmp(last.data, remarks->since, ERROR_LOG_TIME_BYTES) >= 0;
    if (is_found) {
        const struct text reason = message_of(remarks, last);
        error_set(err, code, "%.*s", (int)reason.len - 1, reason.data);
        buf_add(&remarks->said, reason.data, reason.len);
        print_new(remarks, text_in(&now));
    }
    buf_free(&now);
    return is_found;
}

void remarks_close(struct remarks *remarks)
{
    buf_free(&remarks->topic);
    buf_free(&remarks->before);
    buf_free(&remarks->said);
}
