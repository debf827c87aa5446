#include "tests/fault/trial.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/fault/faults.h"

int trial_find(struct engine *engine, const struct trial *trial, struct view **view,
               struct error *err)
{
    struct reader *reader;
    int rc = site_reader(engine->site, trial->uid, &reader, err);
    if (rc)
        return rc;
    rc = view_find(engine, reader, trial->folder ? trial->folder : "", trial->name, view, err);
    reader_release(reader);
    return rc;
}

static int copy_result(struct result *result, struct job *job, struct outcome *outcome)
{
    size_t size = result_size(result);
    char *room = buf_reserve(&outcome->bytes, size);
    if (!room)
        return fail_memory(&outcome->err);
    int rc = result_read(result, job, 0, size, room, &outcome->err);
    outcome->bytes.len += rc ? 0 : size;
    buf_add_string(&outcome->notes, result_notes(result));
    return rc ? rc : buf_check(&outcome->notes, &outcome->err);
}

int trial_read_from(struct engine *engine, const struct trial *trial, struct outcome *outcome)
{
    struct job job;
    struct view *view = NULL;
    struct result *result = NULL;
    engine_job(engine, trial->uid, &job);
    job_enter(&job);
    int rc = trial_find(engine, trial, &view, &outcome->err);
    if (!rc)
        rc = view_compute(view, &job, &result, &outcome->err);
    if (!rc)
        rc = copy_result(result, &job, outcome);
    result_release(result);
    view_release(view);
    job_leave(&job);
    return rc;
}

int trial_read(const struct trial *trial, struct outcome *outcome)
{
    return trial_read_from(fixture_engine(), trial, outcome);
}

int trial_drain(struct stream *stream, struct job *job, struct outcome *outcome)
{
    int rc;
    size_t had;
    do {
        had = outcome->bytes.len;
        rc = stream_read(stream, job, &outcome->bytes, &outcome->err);
        stream_take_notes(stream, &outcome->notes);
        if (outcome->notes.failed)
            rc = fail_memory(&outcome->err);
    } while (!rc && outcome->bytes.len > had);
    return rc == EAGAIN && stream_follows(stream) ? 0 : rc;
}

int trial_stream(const struct trial *trial, struct outcome *outcome)
{
    struct job job;
    struct view *view = NULL;
    struct stream *stream;
    engine_job(fixture_engine(), trial->uid, &job);
    job_enter(&job);
    int rc = trial_find(fixture_engine(), trial, &view, &outcome->err);
    if (!rc && !(rc = stream_open(view, &job, &stream, &outcome->err))) {
        rc = trial_drain(stream, &job, outcome);
        stream_close(stream);
    }
    view_release(view);
    job_leave(&job);
    return rc;
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    cr_assert_not_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* Gives what the index takes of the disk. Its files are columns or whole volumes unless they are
 * empty. */
static uint64_t visit_index(bool empties, const char *context)
{
    struct stat own;
    uint64_t size = stat(fixture.options.index, &own) == 0 ? (uint64_t)own.st_blocks * 512 : 0;
    DIR *folder = opendir(fixture.options.index);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode))
            continue;
        bool is_sparse = strstr(entry->d_name, ".columns");
        if (!strstr(entry->d_name, ".volume") && !is_sparse && status.st_size)
            cr_expect_fail("%s: %s is left in the index", context, entry->d_name);
        size += (uint64_t)status.st_blocks * 512;
        if (empties)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
    return size;
}

struct rounds {
    const struct trial *trial;
    struct outcome right, got;
    char context[256];
};

/* Criterion reports each assertion, even one that holds, and that takes longer than a round. */
#define REQUIRE(rounds, condition, format, ...)                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("%s: " format, (rounds)->context, __VA_ARGS__);                         \
    } while (0)

static void clear(struct outcome *outcome)
{
    buf_free(&outcome->bytes);
    buf_free(&outcome->notes);
    *outcome = (struct outcome){0};
}

static bool starts(const struct buf *whole, const struct buf *part)
{
    return !part->len || (part->len <= whole->len && !memcmp(whole->data, part->data, part->len));
}

static bool equals(const struct buf *a, const struct buf *b)
{
    return a->len == b->len && starts(a, b);
}

/* Any other would tell the reader that the name or the query is at fault. */
static bool is_systems_fault(int code)
{
    return code == ENOMEM || code == EIO || code == EMFILE || code == ENOSPC || code == E2BIG ||
           code == EAGAIN;
}

static void judge(struct rounds *rounds, bool may_fail)
{
    struct outcome *got = &rounds->got, *right = &rounds->right;
    if (got->code) {
        REQUIRE(rounds, may_fail, "afterwards, errno %d: %s", got->code, got->err.message);
        REQUIRE(rounds,
                is_systems_fault(got->code) && got->code == got->err.code && *got->err.message,
                "errno %d, with errno %d and '%s'", got->code, got->err.code, got->err.message);
        REQUIRE(rounds, !strstr(got->err.message, "SECRET"), "a cell in '%s'", got->err.message);
        REQUIRE(rounds, starts(&right->bytes, &got->bytes), "before the error came\n%.300s",
                buf_string(&got->bytes));
    } else {
        REQUIRE(rounds, equals(&right->bytes, &got->bytes), "%s got\n%.300s",
                may_fail ? "meanwhile" : "afterwards", buf_string(&got->bytes));
        REQUIRE(rounds, equals(&right->notes, &got->notes), "%s the notes were '%s'",
                may_fail ? "meanwhile" : "afterwards", buf_string(&got->notes));
    }
    if (rounds->trial->check)
        rounds->trial->check(got);
}

static void expect_nothing_held(struct rounds *rounds)
{
    struct engine *engine = fixture_engine();
    const struct share *share = engine_share(engine, rounds->trial->uid);
    const struct budget *budgets[] = {&engine->memory, &engine->buffers, &engine->files,
                                      &share->memory,  &share->buffers,  &share->files};
    const int64_t until = clock_now() + 20 * SECOND; /* a daemon lets go after it has replied */
    for (size_t i = 0; i < COUNT_OF(budgets); i++)
        for (; budgets[i]->used; usleep(100))
            REQUIRE(rounds, clock_now() < until, "budget %zu has %llu in use", i, budgets[i]->used);
    uint64_t disk = store_budget(engine->store)->used, files = visit_index(false, rounds->context);
    for (; disk != files && clock_now() < until; usleep(100)) {
        disk = store_budget(engine->store)->used;
        files = visit_index(false, rounds->context);
    }
    REQUIRE(rounds, disk == files, "the index has %lu bytes, and counts %lu", files, disk);
}

static void stop(const struct rounds *rounds)
{
    if (rounds->trial->stop)
        rounds->trial->stop();
    fixture_stop();
}

static void work_without_faults(struct rounds *rounds)
{
    clear(&rounds->got);
    fixture_engine();
    rounds->got.code = rounds->trial->work(rounds->trial, &rounds->got);
    judge(rounds, false);
}

/* False if the work made too few calls to meet the fault. */
static bool run_round(struct rounds *rounds, struct fault_plan fault)
{
    static const char *const kinds[] = {"memory", "disk", "short"};
    const struct trial *trial = rounds->trial;
    if (trial->start == START_COLD)
        visit_index(true, rounds->context);
    if (trial->prepare)
        trial->prepare();
    clear(&rounds->got);
    fixture_engine();
    faults_begin(fault);
    rounds->got.code = trial->work(trial, &rounds->got);
    const char *failed = faults_end();
    snprintf(rounds->context, sizeof rounds->context, "%.120s, %s fault %u%s (%s)", trial->name,
             kinds[fault.kind], fault.nth, fault.lasts ? " and on" : "", failed ? failed : "none");
    judge(rounds, failed);
    work_without_faults(rounds);
    expect_nothing_held(rounds);
    if (trial->start != START_WARM)
        stop(rounds);
    if (trial->start == START_COLD) { /* and now from what the index has kept */
        work_without_faults(rounds);
        stop(rounds);
    }
    return failed;
}

static void run_rounds(struct rounds *rounds, enum fault_kind kind, bool lasts)
{
    size_t descriptors = count_descriptors();
    struct fault_plan fault = {kind, 1, lasts};
    while (run_round(rounds, fault))
        fault.nth += lasts && rounds->trial->is_brisk ? 5 : 1;
    stop(rounds);
    cr_assert(fault.nth > 1 || kind == FAULT_SHORT, "%s: nothing failed", rounds->context);
    cr_expect_eq(count_descriptors(), descriptors, "%s: descriptors are left", rounds->context);
}

const char *expect_to_survive(struct trial trial)
{
    struct rounds rounds = {.trial = &trial};
    trial.work = trial.work ? trial.work : trial_read;
    if (trial.prepare)
        trial.prepare();
    int rc = trial.work(&trial, &rounds.right);
    cr_assert_eq(rc, 0, "%s: %s", trial.name, rounds.right.err.message);
    if (trial.check)
        trial.check(&rounds.right);
    stop(&rounds);
    for (enum fault_kind kind = FAULT_MEMORY; kind <= FAULT_SHORT; kind++) {
        run_rounds(&rounds, kind, false);
        run_rounds(&rounds, kind, true);
    }
    const char *right = arena_string(&fixture.arena, buf_string(&rounds.right.bytes));
    struct buf *bufs[] = {&rounds.right.bytes, &rounds.right.notes, &rounds.got.bytes,
                          &rounds.got.notes};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
    return right;
}
