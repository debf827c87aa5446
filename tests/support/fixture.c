#include "tests/support/fixture.h"

#include <ftw.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/util.h"
#include "gate/owner.h"

struct fixture fixture;

static char home[] = "/tmp/cridfs-test-XXXXXX";
static char data[sizeof home + 8], index_folder[sizeof home + 8];
static struct engine *engine;

struct following {
    LIST_ENTRY(following) link;
    struct stream *stream;
    uid_t uid;
    struct bell bell;
    sem_t rings;
};
static LIST_HEAD(, following) followings;

void fixture_setup(void)
{
    umask(022);
    cr_assert_not_null(mkdtemp(home));
    snprintf(data, sizeof data, "%s/data", home);
    snprintf(index_folder, sizeof index_folder, "%s/index", home);
    cr_assert(mkdir(data, 0700) == 0 && chdir(data) == 0);
    fixture.options = (struct engine_options){.data = data, .index = index_folder, .threads = 2};
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *at)
{
    (void)status, (void)kind, (void)at;
    return remove(path);
}

void fixture_teardown(void)
{
    fixture_stop();
    arena_free(&fixture.arena);
    nftw(home, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *path, const char *mode, struct text content)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(arena_copy(&fixture.arena, path, (size_t)(slash - path)), 0755);
    FILE *file = fopen(path, mode);
    cr_assert(file && fwrite(content.data, 1, content.len, file) == content.len &&
                  fclose(file) == 0,
              "cannot write %s", path);
}

void fixture_put(const char *path, const char *content)
{
    write_file(path, "w", text_of(content));
}

void fixture_append(const char *path, const char *content)
{
    write_file(path, "a", text_of(content));
}

void fixture_put_bytes(const char *path, struct text content)
{
    write_file(path, "w", content);
}

void fixture_put_gzip(const char *path, const char *content)
{
    gzFile file = gzopen(path, "w");
    cr_assert(file && gzputs(file, content) >= 0 && gzclose(file) == Z_OK, "cannot write %s", path);
}

size_t fixture_put_rows(const char *path, unsigned rows)
{
    struct buf csv = {0};
    buf_add_string(&csv, "key,n,note\n");
    for (unsigned n = 0; n < rows; n++)
        buf_printf(&csv, "k%08x,%u,some text that makes the row a good deal longer\n",
                   n * 2654435761U, n);
    fixture_put(path, buf_string(&csv));
    size_t size = csv.len;
    buf_free(&csv);
    return size;
}

struct text fixture_save(uid_t uid, const char *view, const char *path)
{
    struct answer answer = fixture_read(uid, view);
    cr_assert_eq(answer.code, 0, "%s: %s", view, answer.message);
    fixture_put_bytes(path, (struct text){answer.bytes, answer.size});
    return (struct text){answer.bytes, answer.size};
}

void fixture_policy(const char *yaml)
{
    fixture_stop();
    fixture_put("cridfs.yaml", yaml);
}

void fixture_reload(const char *yaml)
{
    struct error err;
    fixture_put("cridfs.yaml", yaml);
    cr_assert_eq(engine_reload(fixture_engine(), &err), 0, "%s", err.message);
}

struct engine *fixture_engine(void)
{
    struct error err;
    if (!engine)
        cr_assert_eq(engine_open(&fixture.options, &engine, &err), 0, "%s", err.message);
    return engine;
}

void fixture_stop(void)
{
    for (struct following *one = LIST_FIRST(&followings), *next; one; one = next) {
        next = LIST_NEXT(one, link);
        fixture_unfollow(one);
    }
    engine_close(engine);
    engine = NULL;
}

/* One call on the engine, which holds a core from begin() to finish(). */
struct visit {
    struct job job;
    struct view *view;
    struct buf bytes, notes;
    struct error err;
    struct answer answer;
};

static void begin(struct visit *visit, uid_t uid)
{
    const struct metrics *metrics = &fixture_engine()->metrics;
    *visit = (struct visit){.answer = {.scanned = metrics->scanned_bytes,
                                       .column_bytes = metrics->column_bytes,
                                       .blocks_read = metrics->blocks_read,
                                       .blocks_skipped = metrics->blocks_skipped}};
    engine_job(engine, uid, &visit->job);
    job_enter(&visit->job);
}

static int find(struct visit *visit, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *folder = arena_copy(&fixture.arena, path, slash ? (size_t)(slash - path) : 0);
    struct reader *reader;
    int rc = site_reader(engine->site, visit->job.user, &reader, &visit->err);
    if (rc)
        return rc;
    rc = view_find(engine, reader, folder, slash ? slash + 1 : path, &visit->view, &visit->err);
    reader_release(reader);
    return rc;
}

static const char *take(struct buf *buf)
{
    const char *copy = arena_copy(&fixture.arena, buf_string(buf), buf->len);
    buf_free(buf);
    return copy;
}

static struct answer finish(struct visit *visit, int code)
{
    view_release(visit->view);
    job_leave(&visit->job);
    struct answer answer = visit->answer;
    answer.code = code;
    answer.message = arena_string(&fixture.arena, code ? visit->err.message : "");
    answer.size = visit->bytes.len;
    answer.bytes = take(&visit->bytes);
    answer.notes = take(&visit->notes);
    answer.scanned = engine->metrics.scanned_bytes - answer.scanned;
    answer.column_bytes = engine->metrics.column_bytes - answer.column_bytes;
    answer.blocks_read = engine->metrics.blocks_read - answer.blocks_read;
    answer.blocks_skipped = engine->metrics.blocks_skipped - answer.blocks_skipped;
    return answer;
}

void fixture_index(const char *path)
{
    struct visit visit;
    struct reader *reader;
    struct table_entry table;
    begin(&visit, getuid());
    cr_assert_eq(site_reader(engine->site, getuid(), &reader, &visit.err), 0);
    int rc = catalog_table(reader, NULL, path, &fixture.arena, &table, &visit.err);
    if (!rc)
        rc = inspect_index(engine, reader, &table, &visit.job, &visit.err);
    reader_release(reader);
    struct answer answer = finish(&visit, rc);
    cr_assert_eq(rc, 0, "%s: %s", path, answer.message);
}

static int compute(struct visit *visit, const char *path, struct result **result)
{
    int rc = find(visit, path);
    return rc ? rc : view_compute(visit->view, &visit->job, result, &visit->err);
}

static int read_range(struct visit *visit, struct result *result, uint64_t offset, size_t len)
{
    char *bytes = buf_reserve(&visit->bytes, len + 1);
    cr_assert_not_null(bytes);
    int rc = result_read(result, &visit->job, offset, len, bytes, &visit->err);
    visit->bytes.len = rc ? 0 : len;
    buf_add_string(&visit->notes, result_notes(result));
    visit->answer.identity = *result_identity(result);
    return rc;
}

struct answer fixture_read(uid_t uid, const char *path)
{
    struct visit visit;
    struct result *result = NULL;
    begin(&visit, uid);
    int rc = compute(&visit, path, &result);
    if (!rc)
        rc = read_range(&visit, result, 0, result_size(result));
    result_release(result);
    return finish(&visit, rc);
}

static int drain(struct visit *visit, struct stream *stream)
{
    int rc;
    size_t had;
    do {
        had = visit->bytes.len;
        rc = stream_read(stream, &visit->job, &visit->bytes, &visit->err);
        stream_take_notes(stream, &visit->notes);
    } while (!rc && visit->bytes.len > had);
    visit->answer.identity = *view_identity(visit->view);
    stream_close(stream);
    return rc;
}

struct answer fixture_stream(uid_t uid, const char *path)
{
    struct visit visit;
    struct stream *stream;
    begin(&visit, uid);
    int rc = find(&visit, path);
    if (!rc)
        rc = stream_open(visit.view, &visit.job, &stream, &visit.err);
    return finish(&visit, rc ? rc : drain(&visit, stream));
}

const char *fixture_list(uid_t uid, const char *folder)
{
    struct reader *reader;
    struct folder_entry *entries;
    size_t count;
    struct error err;
    cr_assert_eq(site_reader(fixture_engine()->site, uid, &reader, &err), 0);
    cr_assert_eq(view_list(reader, folder, &fixture.arena, &entries, &count, &err), 0);
    const char *names = "";
    for (size_t i = 0; i < count; i++)
        names = fixture_text("%s%s ", names, entries[i].name);
    reader_release(reader);
    return names;
}

int64_t fixture_known_size(uid_t uid, const char *path)
{
    struct visit visit;
    uint64_t size = 0;
    begin(&visit, uid);
    int rc = find(&visit, path);
    bool known = !rc && view_known_size(visit.view, &visit.job, &size);
    struct answer answer = finish(&visit, rc);
    cr_assert_eq(rc, 0, "%s: %s", path, answer.message);
    cr_assert_eq(answer.scanned, 0, "%s: asking for a known size read the source", path);
    return known ? (int64_t)size : -1;
}

struct result *fixture_open(uid_t uid, const char *path)
{
    struct visit visit;
    struct result *result = NULL;
    begin(&visit, uid);
    struct answer answer = finish(&visit, compute(&visit, path, &result));
    cr_assert_eq(answer.code, 0, "%s: %s", path, answer.message);
    return result;
}

struct answer fixture_read_range(struct result *result, uint64_t offset, size_t len)
{
    struct visit visit;
    begin(&visit, getuid());
    return finish(&visit, read_range(&visit, result, offset, len));
}

void expect_bytes(const char *got, const char *wanted, const char *context)
{
    size_t at = 0, line = 0;
    for (; got[at] && got[at] == wanted[at]; at++)
        if (got[at] == '\n')
            line = at + 1;
    cr_assert_eq(got[at], wanted[at], "%s: from byte %zu, got\n%.200s\nand wanted\n%.200s", context,
                 line, got + line, wanted + line);
}

struct answer expect_view(uid_t uid, const char *path, const char *bytes)
{
    struct answer answers[2] = {fixture_read(uid, path)};
    answers[1] = fixture_stream(uid, path);
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        cr_assert_eq(answers[i].code, 0, "%s: %s", path, answers[i].message);
        expect_bytes(answers[i].bytes, bytes, path);
        cr_assert_eq(answers[i].size, strlen(bytes), "%s", path);
    }
    expect_bytes(answers[1].notes, answers[0].notes, path);
    return answers[0];
}

struct answer expect_error(uid_t uid, const char *path, int code, const char *mention)
{
    struct answer whole = fixture_read(uid, path), streamed = fixture_stream(uid, path);
    cr_assert(whole.code == code && strstr(whole.message, mention),
              "%s: wanted errno %d and '%s', got %d: %s", path, code, mention, whole.code,
              whole.message);
    cr_assert_eq(streamed.code, code, "%s as a stream: %s", path, streamed.message);
    expect_bytes(streamed.message, whole.message, path);
    return whole;
}

static void ring(struct bell *bell)
{
    sem_post(&CONTAINER_OF(bell, struct following, bell)->rings);
}

struct following *fixture_follow(uid_t uid, const char *path)
{
    struct following *following = malloc(sizeof *following);
    cr_assert_not_null(following);
    *following = (struct following){.uid = uid, .bell = {ring}};
    sem_init(&following->rings, 0, 1);
    LIST_INSERT_HEAD(&followings, following, link);
    struct visit visit;
    begin(&visit, uid);
    int rc = find(&visit, path);
    if (!rc)
        rc = stream_open(visit.view, &visit.job, &following->stream, &visit.err);
    struct answer answer = finish(&visit, rc);
    cr_assert_eq(rc, 0, "%s: %s", path, answer.message);
    stream_listen(following->stream, &following->bell);
    return following;
}

void fixture_unfollow(struct following *following)
{
    LIST_REMOVE(following, link);
    stream_close(following->stream);
    sem_destroy(&following->rings);
    free(following);
}

/* Takes all the rings so far, as one. */
static bool has_rung(struct following *following, bool waits)
{
    struct timespec limit = {.tv_sec = time(NULL) + 20};
    bool rang = waits && sem_timedwait(&following->rings, &limit) == 0;
    while (sem_trywait(&following->rings) == 0)
        rang = true;
    return rang;
}

struct answer fixture_await(struct following *following, size_t len)
{
    struct visit visit;
    begin(&visit, following->uid);
    int rc = EAGAIN;
    while (rc == EAGAIN && has_rung(following, visit.bytes.len < len)) {
        size_t had;
        do {
            had = visit.bytes.len;
            rc = stream_read(following->stream, &visit.job, &visit.bytes, &visit.err);
        } while (!rc && visit.bytes.len > had);
    }
    stream_take_notes(following->stream, &visit.notes);
    if (rc != EAGAIN)
        ring(&following->bell); /* so that the next call gives the end again */
    return finish(&visit, rc);
}

struct answer fixture_sweep(struct following *following)
{
    watcher_ring_all(engine->watcher);
    return fixture_await(following, 0);
}

struct answer fixture_sip(struct following *following)
{
    struct visit visit;
    begin(&visit, following->uid);
    int rc = stream_read(following->stream, &visit.job, &visit.bytes, &visit.err);
    if (rc != EAGAIN)
        ring(&following->bell);
    return finish(&visit, rc);
}

struct answer expect_more(struct following *following, const char *bytes)
{
    struct answer answer = fixture_sweep(following);
    cr_assert_eq(answer.code, EAGAIN, "waiting for '%.80s', got errno %d: %s", bytes, answer.code,
                 answer.message);
    expect_bytes(answer.bytes, bytes, "following");
    return answer;
}

void expect_last(struct following *following, const char *bytes, int code, const char *mention)
{
    struct answer answer = fixture_sweep(following);
    expect_bytes(answer.bytes, bytes, "the last rows");
    cr_assert(answer.code == code && strstr(answer.message, mention),
              "wanted errno %d and '%s', got %d: %s", code, mention, answer.code, answer.message);
}
