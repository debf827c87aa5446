/* A thread that ends gives up its memory first, and then flushes its files. */
#include "fs/callers.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FLAGS_FIELD = 9, EXIT_STATUS_FIELD = 52, PF_SIGNALED = 0x400 };
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

struct thread_status {
    bool is_seen, has_memory;
    uint64_t pending, blocked; /* signals */
};

static FILE *open_proc(pid_t thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return fopen(path, "re");
}

static uint64_t mask_in(const char *line, const char *field)
{
    size_t len = strlen(field);
    return strncmp(line, field, len) == 0 ? strtoull(line + len, NULL, 16) : 0;
}

static struct thread_status status_of(pid_t thread)
{
    FILE *file = open_proc(thread, "status");
    struct thread_status status = {.is_seen = file != NULL};
    for (char line[256]; file && fgets(line, sizeof line, file);) {
        status.has_memory |= strncmp(line, "VmSize:", strlen("VmSize:")) == 0;
        status.pending |= mask_in(line, "SigPnd:") | mask_in(line, "ShdPnd:");
        status.blocked |= mask_in(line, "SigBlk:");
    }
    if (file)
        fclose(file);
    return status;
}

bool caller_is_told_to_stop(pid_t thread)
{
    const uint64_t stopping = SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) |
                              SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT);
    struct thread_status status = status_of(thread);
    return !status.is_seen || (status.pending & ~status.blocked & stopping);
}

/* The second field is the program's name, which may hold anything. */
static unsigned long field_of(const char *stat, int number)
{
    const char *at = strrchr(stat, ')');
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoul(at, NULL, 10) : 0;
}

/* The exit status reads as 0 to one who may not trace the thread. This link has the same guard. */
static bool shows_exit_status(pid_t thread)
{
    char path[64], target[64];
    snprintf(path, sizeof path, "/proc/%d/ns/user", thread);
    return readlink(path, target, sizeof target) > 0;
}

bool caller_is_killed(pid_t thread)
{
    struct thread_status seen = status_of(thread);
    /* Reading `stat` waits for an exec to finish, and an exec waits for its flushes. */
    FILE *file = seen.is_seen && !seen.has_memory ? open_proc(thread, "stat") : NULL;
    if (!file)
        return false;
    char stat[2048];
    stat[fread(stat, 1, sizeof stat - 1, file)] = '\0';
    fclose(file);
    /* When one thread calls exit(), the others are flagged too. */
    int status = (int)field_of(stat, EXIT_STATUS_FIELD);
    return (field_of(stat, FLAGS_FIELD) & PF_SIGNALED) &&
           (WIFSIGNALED(status) || !shows_exit_status(thread));
}
