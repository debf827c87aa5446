/* Preloaded into cridfs, this stands for a user directory and for autofs. MOCK_HOST names a folder:
 *
 *   passwd, group  the accounts. A name is also found in any letter case, and after `CORP\`.
 *   failing        while it exists, look-ups give EIO
 *   no-groups      while it exists, getgrouplist() gives only the primary group
 *   unlisted       while it exists, accounts cannot be enumerated
 *   hold-KEY       while it exists, a look-up of that id or name waits; it first makes held-KEY
 *   calls          gets a line for each look-up
 *   mounted-by     gets the process group that calls mount() */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

struct path {
    char string[PATH_MAX];
};

static struct path path_of(const char *name, const char *suffix)
{
    struct path path;
    snprintf(path.string, sizeof path.string, "%s/%s%s", getenv("MOCK_HOST"), name, suffix);
    return path;
}

static bool exists(const char *name, const char *suffix)
{
    return access(path_of(name, suffix).string, F_OK) == 0;
}

static void append(const char *name, const char *suffix, const char *line)
{
    int fd = open(path_of(name, suffix).string, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    dprintf(fd, "%s\n", line);
    close(fd);
}

/* NULL during a failure. */
static FILE *begin_lookup(const char *file, const char *name, id_t id)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%u", id);
    const char *key = name ? name : digits;
    append("calls", "", key);
    if (exists("hold-", key))
        append("held-", key, "");
    while (exists("hold-", key))
        usleep(2000);
    return exists("failing", "") ? NULL : fopen(path_of(file, "").string, "re");
}

static bool is_meant(const char *name, id_t id, const char *its_name, id_t its_id)
{
    if (!name)
        return id == its_id;
    return strcasecmp(strncmp(name, "CORP\\", 5) == 0 ? name + 5 : name, its_name) == 0;
}

static int find_user(const char *name, uid_t uid, struct passwd *user, char *room, size_t size,
                     struct passwd **found)
{
    FILE *file = begin_lookup("passwd", name, uid);
    *found = NULL;
    if (!file)
        return EIO;
    while (fgetpwent_r(file, user, room, size, found) == 0 &&
           !is_meant(name, uid, user->pw_name, user->pw_uid))
        continue;
    fclose(file);
    return 0;
}

static int find_group(const char *name, gid_t gid, struct group *group, char *room, size_t size,
                      struct group **found)
{
    FILE *file = begin_lookup("group", name, gid);
    *found = NULL;
    if (!file)
        return EIO;
    while (fgetgrent_r(file, group, room, size, found) == 0 &&
           !is_meant(name, gid, group->gr_name, group->gr_gid))
        continue;
    fclose(file);
    return 0;
}

int getpwnam_r(const char *name, struct passwd *user, char *room, size_t size,
               struct passwd **found)
{
    return find_user(name, 0, user, room, size, found);
}

int getpwuid_r(uid_t uid, struct passwd *user, char *room, size_t size, struct passwd **found)
{
    return find_user(NULL, uid, user, room, size, found);
}

int getgrnam_r(const char *name, struct group *group, char *room, size_t size, struct group **found)
{
    return find_group(name, 0, group, room, size, found);
}

int getgrgid_r(gid_t gid, struct group *group, char *room, size_t size, struct group **found)
{
    return find_group(NULL, gid, group, room, size, found);
}

int getgrouplist(const char *user, gid_t primary, gid_t *gids, int *count)
{
    FILE *file = exists("no-groups", "") ? NULL : begin_lookup("group", user, 0);
    struct group group, *found;
    char room[1024];
    int used = 0;
    gids[used++] = primary;
    while (file && fgetgrent_r(file, &group, room, sizeof room, &found) == 0)
        for (char **member = group.gr_mem; *member; member++)
            if (strcmp(*member, user) == 0 && used < *count)
                gids[used++] = group.gr_gid;
    if (file)
        fclose(file);
    return *count = used;
}

static FILE *listing;

static void begin_listing(const char *file)
{
    listing = fopen(exists("unlisted", "") ? "/dev/null" : path_of(file, "").string, "re");
}

void setpwent(void)
{
    begin_listing("passwd");
}

void setgrent(void)
{
    begin_listing("group");
}

struct passwd *getpwent(void)
{
    return fgetpwent(listing);
}

struct group *getgrent(void)
{
    return fgetgrent(listing);
}

void endpwent(void)
{
    fclose(listing);
}

void endgrent(void)
{
    fclose(listing);
}

int mount(const char *source, const char *target, const char *type, unsigned long flags,
          const void *data)
{
    char group[16];
    snprintf(group, sizeof group, "%d", getpgrp());
    append("mounted-by", "", group);
    return (int)syscall(SYS_mount, source, target, type, flags, data);
}
