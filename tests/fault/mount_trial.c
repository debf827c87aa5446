/* A crash must leave nothing behind. So the mount is detached at once, and lasts by a descriptor.
 * And the client has a table of descriptors of its own: a caller cannot die while it awaits an
 * answer, and would keep /dev/fuse open for ever. */
#include "tests/fault/mount_trial.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "fs/directory.h"
#include "fs/drafts.h"
#include "fs/periodic.h"
#include "fs/session.h"
#include "tests/fault/faults.h"

#define PATIENCE (60 * SECOND)

static struct trial client;
static struct session *session;
static int root = -1;

struct fs *mount_trial_fs(void)
{
    return session_fs(session);
}

static void start(void)
{
    struct error err;
    char path[PATH_MAX];
    mkdir("../mnt", 0755);
    cr_assert_not_null(realpath("../mnt", path));
    cr_assert_eq(session_open(fixture_engine(), path, &session, &err), 0, "%s", err.message);
    root = open(path, O_PATH | O_CLOEXEC);
    cr_assert(umount2(path, MNT_DETACH) == 0 && root >= 0);
}

/* Ids count up, so a new node's says how many there have been. */
static void expect_no_node_held(struct nodes *nodes)
{
    const struct node_name name = {NODE_PLACEHOLDER, .folder = "", .name = "last"};
    struct node *last, *node;
    struct error err;
    cr_assert_eq(nodes_enter(nodes, &name, NULL, &last, &err), 0);
    for (uint64_t id = ROOT_NODE + 1; id < last->id; id++) {
        if (!(node = nodes_get(nodes, id)))
            continue;
        for (int64_t until = clock_now() + PATIENCE; node->holds > 1; usleep(100))
            cr_assert_lt(clock_now(), until, "the node of %s is still held", node->is.name);
        node_release(nodes, node);
    }
    node_release(nodes, last);
}

static void stop(void)
{
    if (!session)
        return;
    expect_no_node_held(mount_trial_fs()->nodes);
    close(root);
    session_close(session);
    session = NULL;
}

/* The client is looked up beforehand, since an upload does not wait long for that. */
static void know_client(void)
{
    struct reader *reader;
    struct error err;
    directory_forget_failures(mount_trial_fs());
    if (site_reader(fixture_engine()->site, client.uid, &reader, &err))
        cr_assert_fail("%s", err.message);
    reader_release(reader);
}

static void prepare(void)
{
    if (!session)
        start();
    know_client();
    if (client.prepare)
        client.prepare();
}

static void *run_client(void *argument)
{
    struct outcome *outcome = argument;
    faults_spare_thread();
    if (unshare(CLONE_FILES | CLONE_FS) != 0 || fchdir(root) != 0 ||
        close_range(STDERR_FILENO + 1, ~0U, 0) != 0)
        outcome->code = fail(&outcome->err, EINVAL, "cannot start the client");
    else
        outcome->code = client.work(&client, outcome);
    return NULL;
}

/* One with a dot name stays until its user removes it. */
static bool has_drafts(struct drafts *drafts)
{
    pthread_mutex_lock(&drafts->lock);
    struct draft *draft = LIST_FIRST(&drafts->all);
    while (draft && draft_is_dotted(draft) && draft->is_named && draft->holds == 1)
        draft = LIST_NEXT(draft, link);
    pthread_mutex_unlock(&drafts->lock);
    return draft != NULL;
}

static bool is_busy(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    const bool is = fs->tasks || !LIST_EMPTY(&fs->handles) || !LIST_EMPTY(&fs->computations.all);
    pthread_mutex_unlock(&fs->lock);
    return is || has_drafts(fs->drafts);
}

static void await_quiet(struct fs *fs)
{
    for (int64_t until = clock_now() + PATIENCE; is_busy(fs); usleep(200))
        if (clock_now() > until)
            cr_assert_fail("%s: the mount does not come to rest", client.name);
}

/* The kernel releases a file after `close` has returned, and that is part of the work. */
static int work(const struct trial *trial, struct outcome *outcome)
{
    (void)trial;
    struct fs *fs = mount_trial_fs();
    pthread_t thread;
    pthread_attr_t small; /* ASan's work on a new thread goes by its stack */
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    if (pthread_create(&thread, &small, run_client, outcome))
        cr_assert_fail("cannot start the client");
    pthread_attr_destroy(&small);
    pthread_join(thread, NULL);
    periodic_stop(fs);
    await_quiet(fs);
    return outcome->code;
}

static void expect_no_cell_in_errors(struct fs *fs)
{
    struct buf lines = {0};
    error_log_read(fs->error_log, client.uid, &lines);
    if (strstr(buf_string(&lines), "SECRET"))
        cr_assert_fail("%s: a cell in the errors:\n%s", client.name, buf_string(&lines));
    buf_free(&lines);
}

static void check(const struct outcome *outcome)
{
    struct fs *fs = mount_trial_fs();
    struct error err;
    if (!TAILQ_EMPTY(&fs->pins))
        cr_assert_fail("%s: a pin is left, after errno %d", client.name, outcome->code);
    expect_no_cell_in_errors(fs);
    periodic_close(fs);
    if (periodic_open(fs, &err))
        cr_assert_fail("%s", err.message);
    cache_clear(fs->cache);
    engine_drop_recordings(fs->engine, true);
    know_client();
    if (client.check)
        client.check(outcome);
}

const char *expect_mount_to_survive(struct trial trial)
{
    session_block_signals();
    faults_spare_thread();
    client = trial;
    client.uid = getuid();
    return expect_to_survive((struct trial){START_WARM, client.uid, .name = trial.name,
                                            .is_brisk = true, .prepare = prepare, .work = work,
                                            .check = check, .stop = stop});
}
