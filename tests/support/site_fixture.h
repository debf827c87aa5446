/* A site in a temporary folder, which is the test's working folder. DATA is `data`. */
#pragma once

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/catalog.h"

static char home[] = "/tmp/cridfs-site-XXXXXX";
static struct site_options options = {.data = "data"};
static struct site *site;
static struct reader *reader;
static struct arena arena;
static struct error err;

static inline void fixture_begin(void)
{
    umask(022);
    cr_assert(mkdtemp(home) && chdir(home) == 0 && mkdir("data", 0755) == 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *at)
{
    (void)status, (void)kind, (void)at;
    return remove(path);
}

static inline void fixture_end(void)
{
    reader_release(reader);
    site_close(site);
    arena_free(&arena);
    nftw(home, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Makes the folders above it too. */
static inline void put(const char *path, const char *content)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(arena_copy(&arena, path, (size_t)(slash - path)), 0755);
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(content, file) >= 0 && fclose(file) == 0, "%s", path);
}

static inline void become(uid_t uid)
{
    reader_release(reader);
    cr_assert_eq(site_reader(site, uid, &reader, &err), 0, "%s", err.message);
}

/* Opens the site afresh, as uid 4001; with NULL, on whatever policy is there. */
static inline int open_site(const char *policy)
{
    if (policy)
        put("data/cridfs.yaml", policy);
    reader_release(reader);
    site_close(site);
    reader = NULL;
    site = NULL;
    int code = site_open(&options, &site, &err);
    if (!code)
        become(4001);
    return code;
}
