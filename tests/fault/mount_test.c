/* What clients do on a mount, with each of the daemon's calls failing in turn. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "fs/mounts.h"
#include "gate/attributes.h"
#include "tests/fault/faults.h"
#include "tests/fault/mount_trial.h"
#include "tests/fault/site.h"

TestSuite(fault_mount, .init = fault_site_setup, .fini = fixture_teardown, .timeout = 120);

typedef int client(const struct trial *trial, struct outcome *outcome);

static void expect_client(const char *name, client *work, const char *bytes)
{
    expect_bytes(expect_mount_to_survive((struct trial){.name = name, .work = work}), bytes, name);
}

/* Takes errno, as the kernel gave it. */
static int failed(struct outcome *outcome, const char *call)
{
    return fail(&outcome->err, errno, "%s failed", call);
}

/* To the end, or with O_NONBLOCK until a view that follows has caught up. */
static int drain(int fd, struct outcome *outcome)
{
    char bytes[1 << 16];
    ssize_t got;
    while ((got = read(fd, bytes, sizeof bytes)) > 0)
        buf_add(&outcome->bytes, bytes, (size_t)got);
    const bool is_idle = got < 0 && errno == EAGAIN && (fcntl(fd, F_GETFL) & O_NONBLOCK);
    return got == 0 || is_idle ? 0 : failed(outcome, "read");
}

static int cat(const char *name, struct outcome *outcome)
{
    int fd = open(name, O_RDONLY);
    if (fd < 0)
        return failed(outcome, "open");
    int rc = drain(fd, outcome);
    close(fd);
    return rc;
}

static int read_view(const struct trial *trial, struct outcome *outcome)
{
    return cat(trial->name, outcome);
}

Test(fault_mount, file)
{
    fixture_put("d/1.csv", "a,@label\n1,\nSECRET,hr\n");
    expect_client("d/1.csv", read_view, "a\n1\n");
}

static int stat_and_read(const struct trial *trial, struct outcome *outcome)
{
    struct stat status;
    if (stat(trial->name, &status) != 0)
        return failed(outcome, "stat");
    buf_printf(&outcome->bytes, "%ld\n", status.st_size);
    return cat(trial->name, outcome);
}

Test(fault_mount, stat_and_read_with_an_audit_log)
{
    set_policy("audit: ../audit.jsonl\n");
    expect_client("t.csv?cols=id", stat_and_read, "9\nid\n1\n3\n5\n");
}

Test(fault_mount, file_that_is_not_in_memory)
{
    fixture.options.memory = 128 << 10;
    const char *table = fixture_text("a\nx%0*d\n", 100000, 1);
    fixture_put("n.csv", table);
    expect_client("n.csv", read_view, table);
}

Test(fault_mount, stream)
{
    fixture_put("n.csv", "a,@label\n1,\nSECRET,hr\n");
    expect_client("n.csv?stream", read_view, "a\n1\n");
}

static void restore_log(const struct outcome *outcome)
{
    (void)outcome;
    unlink("log.csv");
    fixture_put("log.csv", "a,@label\n1,\n");
}

static int append_and_await(int fd, struct outcome *outcome)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/log.csv", fixture.options.data);
    FILE *log = fopen(path, "ae");
    if (!log || fputs("SECRET,hr\n2,\n", log) < 0 || fclose(log) != 0)
        return fail(&outcome->err, EINVAL, "cannot append");
    watcher_ring_all(fixture_engine()->watcher);
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 60000) != 1)
        return fail(&outcome->err, ETIMEDOUT, "the new row never came");
    return drain(fd, outcome);
}

static int follow(const struct trial *trial, struct outcome *outcome)
{
    int fd = open(trial->name, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return failed(outcome, "open");
    int rc = drain(fd, outcome);
    if (!rc)
        rc = append_and_await(fd, outcome);
    close(fd);
    return rc;
}

Test(fault_mount, follow)
{
    restore_log(NULL);
    struct trial trial = {.name = "log.csv?follow", .work = follow, .check = restore_log};
    expect_bytes(expect_mount_to_survive(trial), "a\n1\n2\n", trial.name);
}

static int list(const char *name, struct outcome *outcome)
{
    DIR *folder = opendir(name);
    if (!folder)
        return failed(outcome, "opendir");
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            buf_printf(&outcome->bytes, "%s%s ", entry->d_name, entry->d_type == DT_DIR ? "/" : "");
    int rc = errno ? failed(outcome, "readdir") : 0;
    closedir(folder);
    return rc;
}

static int list_folders(const struct trial *trial, struct outcome *outcome)
{
    int rc = list(trial->name, outcome);
    return rc ? rc : list("d/p", outcome);
}

/* A folder of DATA that cannot be read is left out of a listing, so none is listed here. */
Test(fault_mount, listing)
{
    fixture_put("d/1.csv", "a\n1\n");
    fixture_put("d/h.csv", "a\n1\n");
    set_policy("  h.csv: {label: hr}\n"
               "views:\n"
               "  d/p: {process: 'on \"d/1.csv\" { emit one: b = a }'}\n"
               "  d/hidden: {process: 'on \"d/1.csv\" { emit one: b = a }', label: hr}\n");
    expect_client("d", list_folders, "1.csv p/ one.csv ");
}

static int find_nothing(const struct trial *trial, struct outcome *outcome)
{
    if (access(trial->name, F_OK) == 0)
        return fail(&outcome->err, EEXIST, "it is there");
    return errno == ENOENT ? 0 : failed(outcome, "access");
}

Test(fault_mount, process_whose_source_is_hidden)
{
    fixture_put("h.csv", "a\n1\n");
    set_policy("  h.csv: {label: hr}\n"
               "views: {p: {process: 'on \"h.csv\" { emit one: b = a }'}}\n");
    expect_client("p", find_nothing, "");
}

static void reload_unchanged(void)
{
    struct error err;
    if (engine_reload(fixture_engine(), &err))
        cr_assert_fail("%s", err.message);
}

static int read_status(const struct trial *trial, struct outcome *outcome)
{
    int rc = list(trial->name, outcome);
    rc = rc ? rc : cat(STATUS_FOLDER "/whoami", outcome);
    const size_t steady = outcome->bytes.len;
    rc = rc ? rc : cat(STATUS_FOLDER "/errors", outcome);
    rc = rc ? rc : cat(STATUS_FOLDER "/metrics", outcome);
    if (!rc && !strstr(buf_string(&outcome->bytes), "_count{deadline=\"yes\"} 0\n"))
        rc = fail(&outcome->err, EINVAL, "the metrics lack their last line");
    outcome->bytes.len = steady;
    return rc;
}

/* After a reload, the client is looked up in the user database again. */
Test(fault_mount, status_files)
{
    set_policy("deploy: {allow: sales, folder: ../kept}\ngroups: {4999: [eu]}\n");
    struct trial trial = {.name = STATUS_FOLDER, .prepare = reload_unchanged, .work = read_status};
    expect_bytes(expect_mount_to_survive(trial),
                 "errors metrics whoami filters/ uid: 0\nauths: sales\n", trial.name);
}

static int read_attributes(const struct trial *trial, struct outcome *outcome)
{
    char names[256], value[256];
    ssize_t len = listxattr(trial->name, names, sizeof names);
    if (len < 0)
        return failed(outcome, "listxattr");
    for (const char *name = names; name < names + len; name += strlen(name) + 1) {
        ssize_t got = getxattr(trial->name, name, value, sizeof value);
        if (got < 0)
            return failed(outcome, "getxattr");
        buf_printf(&outcome->bytes, "%s=%.*s\n", name, (int)got, value);
    }
    return 0;
}

Test(fault_mount, attributes)
{
    struct job job;
    struct error err;
    fixture_put("a.csv", "a\n1\n");
    int fd = open("a.csv", O_RDWR);
    engine_job(fixture_engine(), ANN, &job);
    job_enter(&job);
    cr_assert_eq(attributes_store(fixture_engine(), fd, text_of("source=meter"), &job, &err), 0);
    job_leave(&job);
    close(fd);
    const char *version = fixture_text("%s", fixture_read(0, "a.csv").identity.version.string);
    expect_client("a.csv", read_attributes,
                  fixture_text("user.cridfs.version=%s\nuser.cridfs.source=meter\n", version));
}

static int put(const char *name, const char *bytes, struct outcome *outcome)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0)
        return failed(outcome, "open");
    int rc =
        write(fd, bytes, strlen(bytes)) == (ssize_t)strlen(bytes) ? 0 : failed(outcome, "write");
    return close(fd) != 0 && !rc ? failed(outcome, "close") : rc;
}

#define STORED "id\n1\n"

static const char *stored_bytes(const char *path)
{
    static char bytes[256];
    FILE *file = fopen(path, "re");
    bytes[file ? fread(bytes, 1, sizeof bytes - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return bytes;
}

static bool may_be_lost;

/* `close` returns before the file gets its name, so a fault can still keep it from that. */
static int upload_and_close(const struct trial *trial, struct outcome *outcome)
{
    if (access("in", W_OK) != 0)
        return failed(outcome, "access");
    int rc = put(trial->name, STORED, outcome);
    (void)!access(trial->name, F_OK); /* waits until it is stored or dropped */
    may_be_lost = faults_have_struck();
    return rc;
}

static int upload_and_rename(const struct trial *trial, struct outcome *outcome)
{
    unlink("in/.new"); /* as an earlier round may have left it */
    int rc = put("in/.new", STORED, outcome);
    return rc || rename("in/.new", trial->name) == 0 ? rc : failed(outcome, "rename");
}

static void expect_whole_or_nothing(const struct outcome *outcome)
{
    const char *bytes = stored_bytes("in/new.bin");
    if (strcmp(bytes, outcome->code || (may_be_lost && !*bytes) ? "" : STORED) != 0)
        cr_assert_fail("after errno %d, '%s' is stored", outcome->code, bytes);
    unlink("in/new.bin");
    if (rmdir("in") != 0 || mkdir("in", 0755) != 0)
        cr_assert_fail("something else is left in the folder");
}

/* Of a raw file, since fault/upload covers the checking of a table. */
static void expect_upload(client *work)
{
    cr_assert_eq(mkdir("in", 0755), 0);
    set_policy("  '*.bin': {raw: true}\nuploads: {'in/*.bin': {allow: sales}}\n");
    expect_mount_to_survive(
        (struct trial){.name = "in/new.bin", .work = work, .check = expect_whole_or_nothing});
}

Test(fault_mount, upload)
{
    expect_upload(upload_and_close);
}

Test(fault_mount, upload_by_rename)
{
    expect_upload(upload_and_rename);
}

#define PROGRAM "#!/bin/sh\necho one\n"

static int deploy_read_and_remove(const struct trial *trial, struct outcome *outcome)
{
    static const char draft[] = STATUS_FOLDER "/filters/.new";
    unlink(draft);
    int rc = put(draft, PROGRAM, outcome);
    if (!rc && rename(draft, trial->name) != 0)
        rc = failed(outcome, "rename");
    rc = rc ? rc : list(STATUS_FOLDER "/filters", outcome);
    rc = rc ? rc : cat(trial->name, outcome);
    if (!rc && unlink(trial->name) != 0)
        rc = failed(outcome, "unlink");
    return rc ? rc : list(STATUS_FOLDER "/filters", outcome);
}

Test(fault_mount, deployed_program)
{
    set_policy("deploy: {allow: sales, folder: ../kept}\n");
    expect_client(STATUS_FOLDER "/filters/p", deploy_read_and_remove, "p " PROGRAM);
}

/* The second read gets what an activation has made, or makes it itself if that failed. */
static int read_twice(const struct trial *trial, struct outcome *outcome)
{
    struct fs *fs = mount_trial_fs();
    int rc = cat(trial->name, outcome);
    if (rc)
        return rc;
    const unsigned long long computed = fs->metrics.computed;
    cache_clear(fs->cache);
    while (!cache_count(fs->cache) && fs->metrics.computed == computed && !faults_have_struck())
        usleep(500);
    return cat(trial->name, outcome);
}

Test(fault_mount, periodic_view)
{
    fixture_put("n.csv", "a,@label\n1,\nSECRET,hr\n");
    set_policy("views: {v.csv: {from: n.csv, period: 2ms}}\n");
    expect_client("v.csv", read_twice, "a\n1\na\n1\n");
}

/* Only the two halves of one policy together show a cell. The new one also needs a thread for its
 * lapse, and cores set aside. */
#define OLD_POLICY "users: {0: [a, old]}\ntables: {n.csv: {label: a}}\n"
#define NEW_POLICY                                                                                 \
    "users: {0: [b, {auth: new, until: 2099-01-01}]}\ntables: {n.csv: {label: b}}\n"               \
    "reserve: {b: 10%}\n"

static void return_to_old_policy(void)
{
    fixture_reload(OLD_POLICY);
    fixture_put("cridfs.yaml", NEW_POLICY);
}

static int reload(const struct trial *trial, struct outcome *outcome)
{
    int fd = open(trial->name, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return failed(outcome, "open");
    int rc =
        ioctl(fd, CONTROL_RELOAD, &outcome->err) ? failed(outcome, "ioctl") : outcome->err.code;
    close(fd);
    return rc;
}

static void expect_one_whole_policy(const struct outcome *outcome)
{
    const struct answer answer = fixture_read(0, "n.csv");
    if (strcmp(answer.bytes, outcome->code ? "a\nold\n" : "a\nnew\n") != 0)
        cr_assert_fail("after errno %d (%s), a read gives '%s%s'", outcome->code,
                       outcome->err.message, answer.bytes, answer.message);
    if (!outcome->code && !fixture_engine()->drift.is_running)
        cr_assert_fail("nothing watches for the new policy's lapse");
}

Test(fault_mount, reload)
{
    fixture_put("n.csv", "a,@label\nold,old\nnew,new\n");
    fixture_policy(OLD_POLICY);
    expect_mount_to_survive((struct trial){.name = STATUS_FOLDER,
                                           .prepare = return_to_old_policy,
                                           .work = reload,
                                           .check = expect_one_whole_policy});
}

static int open_and_close(const struct trial *trial, struct outcome *outcome)
{
    (void)trial;
    struct fs *fs;
    int rc = fs_open(fixture_engine(), &fs, &outcome->err);
    if (!rc)
        fs_close(fs);
    return rc;
}

Test(fault_mount, starting)
{
    expect_to_survive((struct trial){START_WARM, ANN, .name = "a mount", .work = open_and_close});
}
