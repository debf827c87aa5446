#include "programs/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/util.h"

#define CONTROLLERS "+cpu +memory"

enum {
    /* Beside the daemon's 100. So filters cannot take what `reserve` has promised. */
    FILTERS_WEIGHT = 10,
    /* For bubblewrap and the kernel's own records, which a filter's limit does not count. */
    SANDBOX_BYTES = 8 << 20,
};

static struct cgroup within(const struct cgroup *group, const char *name)
{
    struct cgroup inner;
    if (snprintf(inner.path, sizeof inner.path, "%s/%s", group->path, name) >= PATH_MAX)
        *inner.path = '\0';
    return inner;
}

PRINTF_LIKE(3)
static bool set(const struct cgroup *group, const char *file, const char *format, ...)
{
    const int fd = open(within(group, file).path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return false;
    va_list args;
    va_start(args, format);
    const bool is_set = vdprintf(fd, format, args) > 0;
    va_end(args);
    close(fd);
    return is_set;
}

static bool make(const struct cgroup *group)
{
    return mkdir(group->path, 0755) == 0 || errno == EEXIST;
}

struct cgroup cgroup_current(void)
{
    char text[SMALL_TEXT_BYTES];
    struct cgroup own = {""};
    const char *line = read_small_text(AT_FDCWD, "/proc/self/cgroup", text) ? text : "";
    if (strncmp(line, "0::/", 4) == 0) /* else it lists the older hierarchies first */
        snprintf(own.path, sizeof own.path, "/sys/fs/cgroup%.*s", (int)strcspn(line + 3, "\n"),
                 line + 3);
    return own;
}

static bool is_delegated(const struct cgroup *own)
{
    const struct text path = text_of(own->path);
    if (!text_ends_with(path, ".service") && !text_ends_with(path, ".scope"))
        return true;
    return getxattr(own->path, "user.delegate", NULL, 0) > 0 ||
           getxattr(own->path, "trusted.delegate", NULL, 0) > 0;
}

static bool has_word(const char *text, const char *word)
{
    const size_t len = strlen(word);
    for (const char *at = text; (at = strstr(at, word)); at += len)
        if ((at == text || at[-1] == ' ') && strchr(" \n", at[len]))
            return true;
    return false;
}

static bool has_controllers(const struct cgroup *own)
{
    char text[SMALL_TEXT_BYTES];
    return read_small_text(AT_FDCWD, within(own, "cgroup.controllers").path, text) &&
           has_word(text, "cpu") && has_word(text, "memory");
}

/* `*has_starter` unless it has gone, or is elsewhere. */
static bool is_alone(const struct cgroup *own, pid_t starter, bool *has_starter)
{
    char text[SMALL_TEXT_BYTES], *end;
    if (!read_small_text(AT_FDCWD, within(own, "cgroup.procs").path, text))
        return false;
    for (const char *at = text; *at; at = end + 1) {
        const long pid = strtol(at, &end, 10);
        if (*end != '\n' || (pid != getpid() && (!starter || pid != starter)))
            return false;
        *has_starter |= pid == starter;
    }
    return true;
}

/* A group that hands its controllers down may have no process of its own. */
struct cgroup cgroup_divide(const struct cgroup *own, pid_t starter)
{
    const struct cgroup daemon = within(own, "daemon"), filters = within(own, "filters");
    bool has_starter = false;
    const bool is_divided = *own->path && is_delegated(own) && has_controllers(own) &&
                            is_alone(own, starter, &has_starter) && make(&daemon) &&
                            (!has_starter || set(&daemon, "cgroup.procs", "%d", starter)) &&
                            set(&daemon, "cgroup.procs", "%d", getpid()) &&
                            set(own, "cgroup.subtree_control", CONTROLLERS) && make(&filters) &&
                            set(&filters, "cpu.weight", "%d", FILTERS_WEIGHT) &&
                            set(&filters, "cgroup.subtree_control", CONTROLLERS);
    return is_divided ? filters : (struct cgroup){""};
}

int cgroup_add(const struct cgroup *filters, unsigned long number, const struct filter *filter,
               struct cgroup *group, struct error *err)
{
    char name[48];
    snprintf(name, sizeof name, "%d-%lu", getpid(), number);
    *group = within(filters, name);
    const uint64_t memory = MIN(filter->memory, UINT64_MAX / 2) + SANDBOX_BYTES;
    if (make(group) && set(group, "memory.max", "%" PRIu64, memory) &&
        set(group, "memory.oom.group", "1")) {
        set(group, "memory.swap.max", "0"); /* a kernel need not account for swap */
        return 0;
    }
    const int code = fail_system(err, "cannot make its control group");
    cgroup_remove(group);
    return code;
}

bool cgroup_remove(struct cgroup *group)
{
    char text[SMALL_TEXT_BYTES];
    if (!*group->path)
        return false;
    const bool was_killed = read_small_text(AT_FDCWD, within(group, "memory.events").path, text) &&
                            strstr(text, "\noom_kill ") && !strstr(text, "\noom_kill 0\n");
    rmdir(group->path);
    *group->path = '\0';
    return was_killed;
}
