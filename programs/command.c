#include "programs/command.h"

#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "policy/policy.h"
#include "policy/root.h"
#include "programs/syscalls.h"

#define PRLIMIT "/usr/bin/prlimit"
#define ADD(command, ...) add_all(command, (const char *[]){__VA_ARGS__, END})
#define TEXT(command, ...) arena_printf(&(command)->arena, __VA_ARGS__)

enum { MOST_OPEN_FILES = 1024 };

static const char END[] = "";
static const char *const SYSTEM[] = {"/usr",
                                     "/bin",
                                     "/sbin",
                                     "/lib",
                                     "/lib32",
                                     "/lib64",
                                     "/libx32",
                                     "/etc/alternatives",
                                     "/etc/ld.so.cache"};

static void add(struct command_line *command, struct words *words, const char *word)
{
    size_t used = words->count ? words->count + 1 : 0;
    const char **items = words->items;
    while (used < words->count + 2 &&
           (items = arena_extend(&command->arena, items, used, sizeof *items)))
        used++;
    if ((command->failed |= !items || !word))
        return;
    items[words->count++] = word;
    items[words->count] = NULL;
    words->items = items;
}

static void add_all(struct command_line *command, const char *const *words)
{
    for (; *words != END; words++)
        add(command, &command->arguments, *words);
}

static bool is_within_any(const char *path, const char *const *folders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (path_within(folders[i], path))
            return true;
    return false;
}

static bool is_system(const char *path)
{
    return is_within_any(path, SYSTEM, COUNT_OF(SYSTEM));
}

/* Cuts `path` after the first part that a filter of root's may not enter or run, if there is one.
 */
static bool cut_at_barrier(char *path)
{
    struct stat status;
    for (size_t end = 1, len = strlen(path); geteuid() == 0 && end <= len; end++) {
        char next = path[end];
        if (next && next != '/')
            continue;
        path[end] = '\0';
        if (stat(path, &status) == 0 && !(status.st_mode & S_IXOTH))
            return true;
        path[end] = next;
    }
    return false;
}

bool command_shows_program(const char *path)
{
    char real[PATH_MAX];
    struct stat status;
    return is_system(path) && realpath(path, real) && is_system(real) && stat(real, &status) == 0 &&
           S_ISREG(status.st_mode) && access(real, X_OK) == 0 && !cut_at_barrier(real);
}

static int note_secret(struct command_line *command, struct words *secrets, const char *path,
                       struct error *err)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return errno == ENOENT ? 0 : fail_system(err, "cannot find a file that it must not see");
    if (path_within(real, "/usr"))
        return fail(err, EIO, "the data or the index takes in /usr, which it needs");
    if (is_system(real)) {
        cut_at_barrier(real);
        add(command, secrets, arena_string(&command->arena, real));
    }
    return 0;
}

/* The kernel gives no new /proc where parts of the old one are covered, as in many containers. */
static int note_mounts(struct command_line *command, struct error *err)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return fail_system(err, "cannot list the mounts");
    struct mntent entry;
    char line[3 * PATH_MAX];
    command->has_proc = true;
    while (getmntent_r(table, &entry, line, sizeof line)) {
        if (strcmp(entry.mnt_type, "fuse.cridfs") == 0)
            add(command, &command->mounts, arena_string(&command->arena, entry.mnt_dir));
        if (path_within("/proc", entry.mnt_dir) && strcmp(entry.mnt_dir, "/proc") != 0 &&
            !path_within("/proc/sys/fs/binfmt_misc", entry.mnt_dir))
            command->has_proc = false;
    }
    endmntent(table);
    return 0;
}

static int list_secrets(struct command_line *command, const struct engine *engine,
                        const struct policy *policy, struct words *secrets, struct error *err)
{
    int rc = note_mounts(command, err);
    for (size_t i = 0; !rc && i < command->mounts.count; i++)
        if (is_system(command->mounts.items[i]))
            rc = note_secret(command, secrets, command->mounts.items[i], err);
    if (rc || (rc = note_secret(command, secrets, site_data_path(engine->site), err)) ||
        (rc = note_secret(command, secrets, site_index_path(engine->site), err)))
        return rc;
    if (policy->deploy.folder)
        rc = note_secret(command, secrets, policy->deploy.folder, err);
    for (size_t i = 0; !rc && i < policy->own_file_count; i++)
        if (!policy->own_files[i].is_program)
            rc = note_secret(command, secrets, policy->own_files[i].path, err);
    return rc;
}

static void show_system(struct command_line *command)
{
    for (size_t i = 0; i < COUNT_OF(SYSTEM); i++) {
        char real[PATH_MAX];
        if (!realpath(SYSTEM[i], real))
            continue;
        if (strcmp(real, SYSTEM[i]) == 0)
            ADD(command, "--ro-bind", SYSTEM[i], SYSTEM[i]);
        else if (is_system(real))
            ADD(command, "--symlink", arena_string(&command->arena, real), SYSTEM[i]);
    }
}

static bool is_covered(const struct words *secrets, size_t number)
{
    const char *path = secrets->items[number];
    for (size_t i = 0; i < secrets->count; i++)
        if (path_within(secrets->items[i], path) &&
            (i < number || strcmp(path, secrets->items[i]) != 0))
            return true;
    return false;
}

static void cover(struct command_line *command, const struct words *secrets)
{
    for (size_t i = 0; i < secrets->count; i++) {
        const char *path = secrets->items[i];
        struct stat status;
        if (is_covered(secrets, i))
            continue;
        if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
            ADD(command, "--ro-bind", "/dev/null", path);
        else
            ADD(command, "--tmpfs", path, "--remount-ro", path);
    }
}

/* A program that the sandbox would not show is copied in, so that nothing around it comes along. */
static int show_program(struct command_line *command, const struct words *secrets,
                        const char **path, struct error *err)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(*path, real) || stat(real, &status) != 0 || access(real, X_OK) != 0)
        return fail_system(err, "cannot run its program");
    if (!S_ISREG(status.st_mode))
        return fail(err, EIO, "its program is not a file");
    bool is_shown = is_system(real) && !is_within_any(real, secrets->items, secrets->count) &&
                    !cut_at_barrier(real);
    if (is_shown && is_system(*path) && !is_within_any(*path, secrets->items, secrets->count))
        return 0;
    if (!is_shown && (command->program = open(*path, O_RDONLY | O_CLOEXEC)) < 0)
        return fail_system(err, "cannot read its program");
    *path = TEXT(command, "/filter%s", strrchr(*path, '/'));
    if (is_shown)
        ADD(command, "--symlink", arena_string(&command->arena, real), *path);
    else
        ADD(command, "--perms", "0555", "--file", TEXT(command, "%d", PROGRAM_FD), *path);
    return 0;
}

static void add_limit(struct command_line *command, const char *name, int resource, uint64_t most)
{
    struct rlimit ours;
    if (getrlimit(resource, &ours) == 0)
        most = MIN(most, ours.rlim_max);
    ADD(command, TEXT(command, "--%s=%" PRIu64, name, most));
}

/* They are set inside. Set outside, the bound on processes would count all of the same user's. */
static void add_limits(struct command_line *command, const struct sandbox_setup *setup)
{
    const struct filter *filter = setup->filter;
    uint64_t cores = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    ADD(command, "--", PRLIMIT, "--core=0");
    add_limit(command, "data", RLIMIT_DATA, filter->memory);
    add_limit(command, "fsize", RLIMIT_FSIZE, filter->memory);
    add_limit(command, "nofile", RLIMIT_NOFILE, MOST_OPEN_FILES);
    /* Bubblewrap has a process inside too. */
    add_limit(command, "nproc", RLIMIT_NPROC, MIN(filter->processes, INT32_MAX) + 1);
    if (!setup->is_endless)
        add_limit(command, "cpu", RLIMIT_CPU, (uint64_t)(filter->timeout / SECOND + 1) * cores);
}

static void add_environment(struct command_line *command, const char *const *settings)
{
    add(command, &command->environment, "PATH=" SANDBOX_PATH);
    add(command, &command->environment, "LANG=C.UTF-8");
    add(command, &command->environment, "HOME=/tmp");
    for (; *settings; settings++)
        add(command, &command->environment, *settings);
}

int command_build(struct command_line *command, const struct engine *engine,
                  const struct sandbox_setup *setup, struct error *err)
{
    *command = (struct command_line){.program = -1, .syscalls = -1};
    struct words secrets = {0};
    const char *program = setup->filter->run[0], *nobody = TEXT(command, "%d", NOBODY);
    ADD(command, BUBBLEWRAP, "--unshare-all", "--unshare-user", "--disable-userns", "--new-session",
        "--die-with-parent", "--uid", nobody, "--gid", nobody, "--hostname", "filter",
        "--json-status-fd", TEXT(command, "%d", STATUS_FD), "--seccomp",
        TEXT(command, "%d", SYSCALLS_FD));
    show_system(command);
    int rc = list_secrets(command, engine, setup->policy, &secrets, err);
    if (rc || (rc = syscalls_open_filter(&command->syscalls, err)) ||
        (rc = show_program(command, &secrets, &program, err)))
        return rc;
    cover(command, &secrets);
    if (command->has_proc)
        ADD(command, "--proc", "/proc");
    const char *size = TEXT(command, "%" PRIu64, setup->filter->memory);
    ADD(command, "--dev", "/dev", "--size", size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev",
        "--size", size, "--tmpfs", "/tmp", "--remount-ro", "/", "--chdir", "/tmp");
    add_limits(command, setup);
    ADD(command, "--", program);
    for (const char **word = setup->filter->run + 1; *word; word++)
        ADD(command, *word);
    add_environment(command, setup->environment);
    return command->failed ? fail_memory(err) : 0;
}

void command_free(struct command_line *command)
{
    if (command->program >= 0)
        close(command->program);
    if (command->syscalls >= 0)
        close(command->syscalls);
    arena_free(&command->arena);
}
