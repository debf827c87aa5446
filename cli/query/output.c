/* A mount tells only a view's name and bytes, so those alone decide how it is shown. */
#include "cli/query/output.h"

#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/util.h"
#include "cli/aligned.h"
#include "cli/workspace.h"
#include "query/query.h"

enum { USUAL_WINDOW = 80, LONGEST_ROW = 64 << 20 };

static int write_out(const char *bytes, size_t len, struct error *err)
{
    while (len) {
        ssize_t written = write(STDOUT_FILENO, bytes, len);
        if (written >= 0) {
            bytes += written;
            len -= (size_t)written;
        } else if (errno == EAGAIN) { /* the parent left the descriptor non-blocking */
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return fail_system(err, "cannot write to standard output");
        }
    }
    return 0;
}

/* 0 for a view that is no delimited text, or may not be. */
static char separator_of(struct text stem, bool has_keys, const struct query *query)
{
    const enum query_format own = query_format_of(stem);
    if (query->explain || query->filter.count)
        return 0;
    if (query->format != FORMAT_DEFAULT)
        return query->format == FORMAT_CSV ? ',' : query->format == FORMAT_TSV ? '\t' : 0;
    if (own == FORMAT_CSV || own == FORMAT_TSV || text_ends_with(stem, ".psv"))
        return own == FORMAT_TSV ? '\t' : ',';
    const bool is_lines = text_ends_with(stem, ".log") || text_ends_with(stem, ".txt") ||
                          text_ends_with(stem, ".dat");
    return has_keys && (!is_lines || query_has_groups(query) || query->describe) ? ',' : 0;
}

void output_open(struct output *output, const char *name)
{
    *output = (struct output){.is_terminal = isatty(STDOUT_FILENO)};
    struct arena arena = {0};
    struct query query;
    struct error ignored; /* The view itself says what is wrong with its name. */
    const struct text stem = query_stem(name);
    if (output->is_terminal && !query_parse(&arena, name + stem.len, &query, &ignored))
        output->table =
            (struct shown_table){.separator = separator_of(stem, name[stem.len], &query),
                                 .has_header = !query.no_header};
    else if (output->is_terminal) /* a table with a ? or an @ in its own name */
        output->table = (struct shown_table){
            .separator = separator_of(text_of(name), false, &(struct query){0}),
            .has_header = true};
    arena_free(&arena);
}

static size_t window_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WINDOW;
}

static bool starts_with(struct text text, const char *start, size_t len)
{
    return text.len >= len && memcmp(text.data, start, len) == 0;
}

static int check_start(struct output *output, struct text start, struct error *err)
{
    output->has_begun = true;
    if (starts_with(start, "{\"", 2)) /* a named view may choose JSON Lines itself */
        output->table.separator = 0;
    const bool is_packed = starts_with(start, "PAR1\x15", 5) || starts_with(start, "PK\3\4", 4);
    if (!is_packed && (output->table.separator || !memchr(start.data, '\0', start.len)))
        return 0;
    output->held.len = 0;
    return fail(
        err, EINVAL,
        "this view is not text; send it to a file or a pipe, or ask a table for format=csv");
}

/* Takes all but a last character that may be incomplete, or a CR whose LF may follow. */
static void take_text(struct text *rest, bool is_end, struct buf *shown)
{
    while (rest->len) {
        struct text after = *rest;
        const uint32_t point = utf8_next(&after);
        const bool may_go_on = point == '\r' ? !after.len
                                             : point >= UTF8_STRAY && rest->len < 4 &&
                                                   !memchr(rest->data, '\n', rest->len);
        if (may_go_on && !is_end)
            return;
        if (point == '\n' || point == '\t')
            buf_add_char(shown, (char)point);
        else if (point != '\r' || !starts_with(after, "\n", 1))
            add_safe_text(shown, (struct text){rest->data, rest->len - after.len}, SIZE_MAX);
        *rest = after;
    }
}

enum urgency { MORE_IS_COMING, NOTHING_FOR_NOW, NOTHING_MORE };

static int show(struct output *output, enum urgency urgency, struct error *err)
{
    struct shown_table *table = &output->table;
    struct text rest = {output->held.data, output->held.len};
    if (!rest.len)
        return 0;
    const size_t left_out = table->left_out;
    if (table->separator && (!table_take_rows(table, &rest, window_width(),
                                              urgency != MORE_IS_COMING, &output->shown) ||
                             urgency == NOTHING_MORE || rest.len > LONGEST_ROW))
        table->separator = 0;
    if (!table->separator)
        take_text(&rest, urgency == NOTHING_MORE, &output->shown);
    buf_consume(&output->held, output->held.len - rest.len);
    int rc = table->failed ? fail_memory(err) : buf_check(&output->shown, err);
    if (!rc)
        rc = write_out(output->shown.data, output->shown.len, err);
    output->shown.len = 0;
    if (!rc && table->left_out > left_out)
        fprintf(stderr, "cridfs: note: no room for the last %zu column%s; use cols= or a pipe\n",
                table->left_out, plural(table->left_out));
    return rc;
}

int output_write(struct output *output, const char *bytes, size_t len, struct error *err)
{
    if (!output->is_terminal || !len)
        return write_out(bytes, len, err);
    buf_add(&output->held, bytes, len);
    int rc = buf_check(&output->held, err);
    if (!rc && !output->has_begun)
        rc = check_start(output, (struct text){bytes, len}, err);
    return rc ? rc : show(output, MORE_IS_COMING, err);
}

int output_await(struct output *output, int fd, int patience_ms, struct error *err)
{
    struct pollfd sources[] = {{.fd = fd, .events = POLLIN}, {.fd = STDOUT_FILENO}};
    int rc = show(output, NOTHING_FOR_NOW, err);
    if (!rc && poll(sources, COUNT_OF(sources), patience_ms) < 0 && errno != EINTR)
        rc = fail_system(err, "cannot wait for new rows");
    return sources[1].revents ? fail(err, EPIPE, "standard output is closed") : rc;
}

int output_close(struct output *output, int rc, struct error *err)
{
    if (!rc)
        rc = show(output, NOTHING_MORE, err);
    table_free(&output->table);
    buf_free(&output->held);
    buf_free(&output->shown);
    return rc;
}
