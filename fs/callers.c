/* A thread that ends gives up its memory first, and then flushes its files. */
#include "fs/callers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FLAGS_FIELD = 9, EXIT_STATUS_FIELD = 52, PF_SIGNALED = 0x400 };

static FILE *open_proc(pid_t thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return fopen(path, "re");
}

static bool is_ending(pid_t thread)
{
    FILE *status = open_proc(thread, "status");
    if (!status)
        return false;
    bool has_memory = false;
    for (char line[256]; !has_memory && fgets(line, sizeof line, status);)
        has_memory = strncmp(line, "VmSize:", strlen("VmSize:")) == 0;
    fclose(status);
    return !has_memory;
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
    /* Reading `stat` waits for an exec to finish, and an exec waits for its flushes. */
    FILE *file = is_ending(thread) ? open_proc(thread, "stat") : NULL;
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
