#include "programs/memory.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/file.h"

enum { PATH_BYTES = 320, FILE_OVERHEAD = 1024 };

static uint64_t field(const char *text, const char *name)
{
    const char *at = strstr(text, name);
    return at ? strtoull(at + strlen(name), NULL, 10) << 10 : 0;
}

/* The exact figure shares out pages that a fork left in common, and is slow to get. */
static uint64_t held_by_processes(DIR *proc, bool is_exact)
{
    uint64_t total = 0;
    char path[PATH_BYTES], text[SMALL_TEXT_BYTES];
    rewinddir(proc);
    for (const struct dirent *entry; (entry = readdir(proc));) {
        if (!isdigit((unsigned char)*entry->d_name))
            continue;
        snprintf(path, sizeof path, "%s/smaps_rollup", entry->d_name);
        if (is_exact && read_small_text(dirfd(proc), path, text)) {
            total += field(text, "\nPss_Anon:") + field(text, "\nPss_Shmem:");
            continue;
        }
        snprintf(path, sizeof path, "%s/status", entry->d_name);
        if (read_small_text(dirfd(proc), path, text))
            total += field(text, "\nRssAnon:") + field(text, "\nRssShmem:");
    }
    return total;
}

static uint64_t held_in_folder(long pid, const char *folder)
{
    char path[PATH_BYTES];
    struct statfs room;
    snprintf(path, sizeof path, "/proc/%ld/root%s", pid, folder);
    if (statfs(path, &room) != 0)
        return 0;
    return (room.f_blocks - room.f_bfree) * (uint64_t)room.f_bsize +
           (room.f_files - room.f_ffree) * FILE_OVERHEAD;
}

/* Until the sandbox is set up, its first process still has the machine's root. */
static bool has_own_root(long pid)
{
    char path[PATH_BYTES];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/%ld/root", pid);
    return stat("/", &ours) == 0 && stat(path, &theirs) == 0 && ours.st_dev != theirs.st_dev;
}

bool memory_exceeds(pid_t pid, uint64_t most)
{
    char path[PATH_BYTES], text[SMALL_TEXT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, pid);
    long first = read_small_text(AT_FDCWD, path, text) ? strtol(text, NULL, 10) : 0;
    if (!first || !has_own_root(first))
        return false;
    uint64_t files = held_in_folder(first, "/tmp") + held_in_folder(first, "/dev/shm");
    snprintf(path, sizeof path, "/proc/%ld/root/proc", first);
    DIR *proc = opendir(path);
    if (!proc)
        return files > most;
    bool exceeds = files + held_by_processes(proc, false) > most &&
                   files + held_by_processes(proc, true) > most;
    closedir(proc);
    return exceeds;
}
