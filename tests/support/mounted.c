/* FUSE goes by a caller's file system uid, so most readers need no process of their own. */
#include "tests/support/mounted.h"

#include <criterion/criterion.h>
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/buf.h"
#include "fs/mounts.h"

enum { MAX_WORDS = 16, PAUSE_US = 5000, MAX_PAUSES = 6000 };

static char home[] = "/tmp/cridfs-mount-XXXXXX";
static struct arena strings;
static pid_t daemon_pid;

void reader_check(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    dprintf(STDERR_FILENO, "%s:%d: a reader failed: %s (errno %d)\n", file, line, condition, errno);
    _exit(1);
}

void mounted_pause(int tries, const char *condition)
{
    cr_assert_lt(tries, MAX_PAUSES, "never came true: %s", condition);
    usleep(PAUSE_US);
}

static const char *keep(struct buf *text)
{
    const char *kept = arena_string(&strings, buf_string(text));
    if (!kept || text->failed)
        abort();
    buf_free(text);
    return kept;
}

const char *mounted_text(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    const char *kept = len < 0 ? NULL : arena_string(&strings, text);
    if (!kept)
        abort();
    free(text);
    return kept;
}

const char *mounted_path(const char *format, ...)
{
    char tail[2 * PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(tail, sizeof tail, format, args);
    va_end(args);
    struct buf path = {0};
    buf_printf(&path, "%s/%s", home, tail);
    return keep(&path);
}

void mounted_prepare(void)
{
    if (geteuid() != 0 || access("/dev/fuse", R_OK | W_OK) != 0 || !getenv("CRIDFS"))
        cr_skip_test("real mounts need root, /dev/fuse and CRIDFS");
    cr_assert(mkdtemp(home) && chmod(home, 0755) == 0);
    cr_assert(mkdir(mounted_path("data"), 0700) == 0 && mkdir(mounted_path("mnt"), 0755) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void mounted_clean_up(void)
{
    if (daemon_pid)
        kill(daemon_pid, SIGKILL);
    while (umount2(mounted_path("mnt"), MNT_DETACH | MNT_FORCE) == 0)
        continue;
    if (daemon_pid)
        mounted_wait();
    umount2(mounted_path("index"), MNT_DETACH); /* a test may give it a disk of its own */
    nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    arena_free(&strings);
}

void mounted_put(const char *name, const char *mode, const char *text)
{
    FILE *file = fopen(mounted_path("data/%s", name), mode);
    cr_assert(file && fputs(text, file) >= 0 && fchmod(fileno(file), 0600) == 0);
    cr_assert_eq(fclose(file), 0);
}

const char *mounted_table(const char *header, const char *row_format, int count)
{
    struct buf table = {0};
    buf_add_string(&table, header);
    for (int row = 1; row <= count; row++)
        buf_printf(&table, row_format, row, row);
    return keep(&table);
}

/* `output` below 0 leaves the program's output where the test's goes. */
static pid_t launch(const char **words, int output)
{
    const char *program = getenv("CRIDFS");
    pid_t pid = fork();
    if (pid == 0 && program) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (output >= 0) {
            dup2(output, STDOUT_FILENO);
            dup2(output, STDERR_FILENO);
        }
        execv(program, (char *const *)words);
    }
    if (pid == 0)
        _exit(127);
    cr_assert_gt(pid, 0);
    return pid;
}

static const char *daemon_log(void)
{
    int fd = open(mounted_path("log"), O_RDONLY);
    const char *log = mounted_drain(fd);
    close(fd);
    return log ? log : "";
}

pid_t mounted_start(const char *memory)
{
    return mounted_start_with(memory ? "--memory" : NULL, memory, NULL);
}

pid_t mounted_start_with(const char *option, ...)
{
    enum { FIRST_OPTION = 7 };
    const char *words[MAX_WORDS] = {"cridfs", "mount",   mounted_path("data"),  mounted_path("mnt"),
                                    "-f",     "--index", mounted_path("index"), option};
    va_list args;
    va_start(args, option);
    for (int i = FIRST_OPTION + 1; i < MAX_WORDS - 1 && words[i - 1]; i++)
        words[i] = va_arg(args, const char *);
    va_end(args);

    int log = open(mounted_path("log"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    daemon_pid = launch(words, log);
    close(log);
    for (int tries = 0; mounted_stat(0, ".cridfs", NULL) != 0; tries++) {
        if (waitpid(daemon_pid, NULL, WNOHANG) != 0) {
            daemon_pid = 0;
            cr_assert_fail("the daemon ended: %s", daemon_log());
        }
        mounted_pause(tries, "the mount answers");
    }
    return daemon_pid;
}

int mounted_wait(void)
{
    int status = -1;
    waitpid(daemon_pid, &status, 0);
    daemon_pid = 0;
    if (status != 0 && !WIFSIGNALED(status))
        fputs(daemon_log(), stderr);
    return status;
}

void mounted_stop(void)
{
    struct command_outcome done = mounted_command("umount", mounted_path("mnt"), NULL);
    cr_assert_eq(done.status, 0, "%s", done.output);
    cr_assert_eq(mounted_wait(), 0, "%s", daemon_log());
}

bool mounted_is_up(void)
{
    struct mount_point point;
    struct error err;
    return mount_point_require(mounted_path("mnt"), &point, &err) == 0;
}

pid_t mounted_launch(const char **words, int *output)
{
    int ends[2];
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    pid_t pid = launch(words, ends[1]);
    close(ends[1]);
    *output = ends[0];
    return pid;
}

struct command_outcome mounted_command(const char *first, ...)
{
    const char *words[MAX_WORDS] = {"cridfs", first};
    va_list args;
    va_start(args, first);
    for (int i = 2; i < MAX_WORDS - 1 && words[i - 1]; i++)
        words[i] = va_arg(args, const char *);
    va_end(args);

    int fd, status;
    pid_t pid = mounted_launch(words, &fd);
    const char *output = mounted_drain(fd);
    close(fd);
    cr_assert(waitpid(pid, &status, 0) == pid && WIFEXITED(status), "%s", output);
    return (struct command_outcome){WEXITSTATUS(status), output};
}

pid_t mounted_spawn(uid_t uid, void (*work)(const void *), const void *argument)
{
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGINT, SIG_DFL);
        READER_CHECK(setgid(uid) == 0 && setuid(uid) == 0);
        work(argument);
        _exit(0);
    }
    cr_assert_gt(pid, 0);
    return pid;
}

bool mounted_join(pid_t reader)
{
    int status;
    return waitpid(reader, &status, 0) == reader && status == 0;
}

int mounted_open(uid_t uid, const char *name, int flags)
{
    const char *path = mounted_path("mnt/%s", name);
    setfsuid(uid);
    int fd = open(path, flags | O_CLOEXEC, 0644);
    setfsuid(0);
    return fd;
}

int mounted_stat(uid_t uid, const char *name, long long *size)
{
    const char *path = mounted_path("mnt/%s", name);
    struct stat status;
    setfsuid(uid);
    int code = stat(path, &status) == 0 ? 0 : errno;
    setfsuid(0);
    if (!code && size)
        *size = status.st_size;
    return code;
}

const char *mounted_drain(int fd)
{
    struct buf text = {0};
    char chunk[1 << 16];
    ssize_t got;
    while ((got = read(fd, chunk, sizeof chunk)) > 0)
        buf_add(&text, chunk, (size_t)got);
    const char *kept = keep(&text);
    return got == 0 ? kept : NULL;
}

const char *mounted_read(uid_t uid, const char *name)
{
    int fd = mounted_open(uid, name, O_RDONLY);
    cr_assert_geq(fd, 0, "open %s: %s", name, strerror(errno));
    const char *text = mounted_drain(fd);
    close(fd);
    cr_assert_not_null(text, "read %s", name);
    return text;
}

const char *mounted_last_error(uid_t uid)
{
    const char *lines = mounted_read(uid, ".cridfs/errors");
    const char *end_before = *lines ? memrchr(lines, '\n', strlen(lines) - 1) : NULL;
    const char *message = strstr(end_before ? end_before : lines, ": ");
    return message ? message + 2 : "";
}

void mounted_expect_refusal(uid_t uid, const char *name, int code, const char *mention)
{
    cr_expect_eq(mounted_stat(uid, name, NULL), code, "stat %s", name);
    cr_expect(mounted_open(uid, name, O_RDONLY) < 0 && errno == code, "open %s", name);
    const char *message = mounted_last_error(uid);
    cr_expect(strstr(message, mention), "%s: no '%s' in: %s", name, mention, message);
}

const char *mounted_list(uid_t uid, const char *name)
{
    DIR *folder = fdopendir(mounted_open(uid, name, O_RDONLY | O_DIRECTORY));
    if (!folder)
        return "(cannot be opened)";
    struct buf names = {0};
    for (const struct dirent *entry; (entry = readdir(folder));)
        buf_printf(&names, "%s ", entry->d_name);
    closedir(folder);
    return keep(&names);
}

unsigned long long mounted_metric(const char *name)
{
    char start[80];
    int len = snprintf(start, sizeof start, "\ncridfs_%s ", name);
    const char *line = strstr(mounted_read(0, ".cridfs/metrics"), start);
    cr_assert_not_null(line, "no metric %s", name);
    return line ? strtoull(line + len, NULL, 10) : 0;
}
