#include "policy/deployed.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "labels/label.h"
#include "policy/policy.h"

#define OWN_FOLDER "%s/.uid-%u"

enum { MOST_PROGRAMS = 64 };

static bool may_deploy(const struct reader *reader)
{
    const char *allow = reader->policy->deploy.allow;
    return allow && label_judge(text_of(allow), &reader->auths) == LABEL_SHOWS;
}

static bool is_program_name(struct text name)
{
    for (size_t i = 0; i < name.len; i++)
        if ((uint8_t)name.data[i] < ' ' || name.data[i] == '%' || name.data[i] == '?')
            return false;
    return filter_name_is_valid(name) && *name.data != '.' && name.len <= NAME_MAX;
}

static int fail_absent(struct error *err)
{
    return fail(err, ENOENT, "you have deployed no such program");
}

/* To a reader, EACCES and its like mean a refusal by the policy, so the disk's troubles are EIO. */
static int fail_disk(struct error *err)
{
    const int code = fail_system(err, "the folder of deployed programs cannot be used");
    return error_code(err->code = code == ENOSPC || code == EDQUOT || code == ENOMEM ? code : EIO);
}

/* One that anybody else could have filled is not used. */
static int open_folder(const struct reader *reader, bool makes, int *fd, struct error *err)
{
    const char *top = reader->policy->deploy.folder;
    char path[PATH_MAX];
    if (!may_deploy(reader))
        return fail_absent(err);
    snprintf(path, sizeof path, OWN_FOLDER, top, reader->uid);
    if (makes && mkdir(top, 0700) == 0)
        sync_folder_of(top);
    if (makes && mkdir(path, 0700) == 0)
        sync_folder_of(path);
    else if (makes && errno != EEXIST)
        return fail_disk(err);

    struct stat status;
    if ((*fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return errno == ENOENT && !makes ? fail_absent(err) : fail_disk(err);
    if (fstat(*fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 077))
        return 0;
    close(*fd);
    return fail(err, EIO, "your folder of deployed programs is open to others, so it is not used");
}

int deployed_make_folder(const struct reader *reader, int *fd, struct error *err)
{
    return open_folder(reader, true, fd, err);
}

int deployed_permit(const struct reader *reader, const char *name, struct error *err)
{
    const struct shown shown = text_shown(text_of(name));
    if (!may_deploy(reader))
        return fail(err, EACCES, "you may not deploy a filter");
    if (*name != '.' && !is_program_name(text_of(name)))
        return fail(err, EACCES, "'%s' cannot name a filter: leave out spaces and ()&@?%%'\"",
                    shown.string);
    if (filters_find(&reader->policy->filters, text_of(name)))
        return fail(err, EACCES, "the policy has a filter '%s'; choose another name", shown.string);
    return 0;
}

static int stat_program(int folder, const char *name, struct stat *status, struct error *err)
{
    if (!is_program_name(text_of(name)))
        return fail_absent(err);
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? fail_absent(err) : fail_disk(err);
    return S_ISREG(status->st_mode) ? 0 : fail_absent(err);
}

/* On success, the caller closes `*folder`. */
static int find_program(const struct reader *reader, const char *name, int *folder,
                        struct stat *status, struct error *err)
{
    int rc = open_folder(reader, false, folder, err);
    if (!rc && (rc = stat_program(*folder, name, status, err)))
        close(*folder);
    return rc;
}

int deployed_stat(const struct reader *reader, const char *name, struct stamp *stamp,
                  struct error *err)
{
    struct stat status;
    int folder, rc = find_program(reader, name, &folder, &status, err);
    if (rc)
        return rc;
    close(folder);
    *stamp = stamp_of(&status);
    return 0;
}

int deployed_find(const struct reader *reader, struct text name, struct arena *arena,
                  const struct filter **found, struct error *err)
{
    const char *own_name = arena_copy(arena, name.data, name.len);
    int rc = own_name ? deployed_stat(reader, own_name, &(struct stamp){0}, err) : fail_memory(err);
    if (rc)
        return rc;
    struct filter *filter = ARENA_NEW(arena, struct filter, 1);
    const char **run = ARENA_NEW(arena, const char *, 2);
    if (!filter || !run ||
        !(*run = arena_printf(arena, OWN_FOLDER "/%s", reader->policy->deploy.folder, reader->uid,
                              own_name)))
        return fail_memory(err);
    *filter = filter_with_defaults(own_name);
    filter->run = run;
    filter->is_deployed = true;
    *found = filter;
    return 0;
}

int deployed_read(const struct reader *reader, const char *name, struct buf *bytes,
                  struct error *err)
{
    struct stat status;
    int folder, rc = find_program(reader, name, &folder, &status, err);
    if (rc)
        return rc;
    const int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    rc = fd >= 0 && read_rest(fd, SIZE_MAX - 1, bytes) ? buf_check(bytes, err) : fail_disk(err);
    if (fd >= 0)
        close(fd);
    close(folder);
    return rc;
}

int deployed_remove(const struct reader *reader, const char *name, struct error *err)
{
    struct stat status;
    int folder, rc = find_program(reader, name, &folder, &status, err);
    if (rc)
        return rc;
    rc = unlinkat(folder, name, 0) == 0 ? 0 : fail_disk(err);
    fsync(folder);
    close(folder);
    return rc;
}

struct program_listing {
    struct arena *arena;
    const char *except; /* a name to leave out; or "" */
    struct folder_entry *entries;
    size_t count;
    uint64_t bytes;
};

static int add_program(struct program_listing *listing, int folder, const char *name,
                       struct error *err)
{
    struct stat status;
    int rc = stat_program(folder, name, &status, err);
    if (rc || strcmp(name, listing->except) == 0)
        return rc == ENOENT ? 0 : rc;
    const struct folder_entry entry = {arena_string(listing->arena, name), false};
    listing->entries = arena_extend(listing->arena, listing->entries, listing->count, sizeof entry);
    if (!entry.name || !listing->entries)
        return fail_memory(err);
    listing->entries[listing->count++] = entry;
    listing->bytes += (uint64_t)status.st_size;
    return 0;
}

static int list_programs(const struct reader *reader, struct program_listing *listing,
                         struct error *err)
{
    int folder, rc = open_folder(reader, false, &folder, err);
    if (rc)
        return rc == ENOENT ? 0 : rc;
    struct dirent **names;
    const int count = scandirat(folder, ".", &names, NULL, alphasort);
    rc = count < 0 ? fail_disk(err) : 0;
    for (int i = 0; i < count; free(names[i++]))
        rc = rc ? rc : add_program(listing, folder, names[i]->d_name, err);
    if (count >= 0)
        free(names);
    close(folder);
    return rc;
}

int deployed_list(const struct reader *reader, struct arena *arena, struct folder_entry **entries,
                  size_t *count, struct error *err)
{
    struct program_listing listing = {arena, .except = ""};
    int rc = list_programs(reader, &listing, err);
    *entries = listing.entries;
    *count = listing.count;
    return rc;
}

int deployed_check_room(const struct reader *reader, const char *name, uint64_t size,
                        struct error *err)
{
    const uint64_t quota = reader->policy->deploy.quota;
    struct arena arena = {0};
    struct program_listing others = {&arena, .except = name};
    int rc = list_programs(reader, &others, err);
    arena_free(&arena);
    if (!rc && others.count >= MOST_PROGRAMS)
        return fail(err, EDQUOT, "you have deployed %d programs already; delete one",
                    MOST_PROGRAMS);
    if (!rc && others.bytes + size > quota)
        return fail(err, EDQUOT, "your programs would pass their quota of %llu bytes; delete one",
                    (unsigned long long)quota);
    return rc;
}
