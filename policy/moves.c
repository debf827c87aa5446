#include "policy/moves.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/site_state.h"

int moves_open_folder(const struct reader *reader, const char *path)
{
    return root_open_at(&reader->site->root, path, O_PATH | O_DIRECTORY);
}

bool moves_brought_settings(const struct reader *reader, const struct table_entry *table, int fd)
{
    char link[32], path[PATH_MAX + 1] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const char *name =
        readlink(link, path, PATH_MAX) > 0 ? root_relative(&reader->site->root, path) : NULL;
    const struct table_patterns *patterns = &reader->policy->tables;
    for (size_t i = 0; name && i < patterns->count; i++) {
        const struct glob *glob = &patterns->items[i].glob;
        if (!patterns->items[i].is_empty && glob_matches(glob, name) &&
            !glob_matches(glob, table->path) && !glob_matches(glob, table->file))
            return true;
    }
    return false;
}
