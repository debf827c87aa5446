/* The index folder: volumes, their seals, spills, and the limit on all of them. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "index/volume.h"

enum { KIB = 1 << 10, MIB = 1 << 20, ENTRIES = 6000 };

static char root[] = "/tmp/cridfs-store-XXXXXX";
static const char FOLDER[] = "cache/index";
static char bytes[3 * MIB];
static struct store *store;
static struct quota disk;
static struct error err;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void reopen(uint64_t limit)
{
    store_close(store);
    store = NULL;
    cr_assert_eq(store_open(FOLDER, limit, &store, &err), 0, "%s", err.message);
    disk = (struct quota){store, {.limit = limit, .whole = store_budget(store)}};
}

static void set_up(void)
{
    cr_assert(mkdtemp(root) && chdir(root) == 0);
    for (size_t at = 0; at < sizeof bytes; at++)
        bytes[at] = (char)(at % 251);
    reopen(256 * (uint64_t)MIB);
}

static void tear_down(void)
{
    store_close(store);
    remove_tree(root);
}

TestSuite(store, .init = set_up, .fini = tear_down, .timeout = 120);

static const struct digest *named(uint8_t number)
{
    static struct digest names[256];
    names[number].bytes[0] = number;
    return &names[number];
}

static const char *path_of(uint8_t number)
{
    static char paths[256][96];
    snprintf(paths[number], sizeof paths[number], "%s/cridfs-%s.volume", FOLDER,
             digest_hex(named(number)).string);
    return paths[number];
}

static int write_volume(uint8_t number, size_t len)
{
    struct volume_writer *writer = volume_begin(store, named(number));
    volume_put(writer, 7, bytes, len);
    return volume_commit(writer, &err);
}

static bool opens(uint8_t number)
{
    struct volume *volume = volume_open(store, named(number));
    bool found = volume;
    volume_close(volume);
    return found;
}

struct usage {
    size_t files;
    uint64_t bytes; /* as du counts them */
};

static struct stat status_of(const char *path)
{
    struct stat status;
    cr_assert_eq(stat(path, &status), 0);
    return status;
}

static struct usage usage(void)
{
    glob_t found = {0};
    glob("cache/index/*", 0, NULL, &found);
    struct usage usage = {found.gl_pathc, (uint64_t)status_of(FOLDER).st_blocks * 512};
    for (size_t i = 0; i < found.gl_pathc; i++)
        usage.bytes += (uint64_t)status_of(found.gl_pathv[i]).st_blocks * 512;
    globfree(&found);
    return usage;
}

static mode_t mode_of(const char *path)
{
    return status_of(path).st_mode & ALLPERMS;
}

static void make_file(const char *path)
{
    cr_assert_eq(close(creat(path, 0600)), 0);
}

static uint64_t key_of(size_t entry)
{
    return (uint64_t)(entry % 3) << 56 | entry / 3;
}

static struct text value_of(size_t entry)
{
    size_t len = entry == 1000 ? (size_t)2 * MIB : entry % 10 ? entry % 300 : entry * 7;
    return (struct text){bytes + entry, len};
}

/* Returns the volume if all of it is right. */
static void *read_entries(void *volume)
{
    struct text value;
    for (size_t entry = 0; entry < ENTRIES; entry++)
        if (!volume_get(volume, key_of(entry), &value) || !text_equal(value, value_of(entry)))
            return NULL;
    return volume_get(volume, key_of(ENTRIES), &value) ? NULL : volume;
}

Test(store, a_large_volume_is_compact_and_read_by_many_threads)
{
    uint64_t total = 0;
    struct volume_writer *writer = volume_begin(store, named(1));
    for (size_t entry = 0; entry < ENTRIES; entry++) {
        volume_put(writer, key_of(entry), value_of(entry).data, value_of(entry).len);
        total += value_of(entry).len;
    }
    cr_assert_not(opens(1));
    cr_assert_eq(volume_commit(writer, &err), 0, "%s", err.message);
    cr_assert_lt(usage().bytes, total * 3 / 2);
    cr_assert_eq(store_budget(store)->used, usage().bytes);

    struct volume *volume = volume_open(store, named(1));
    cr_assert_not_null(volume);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, read_entries, volume), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        cr_assert_eq(result, volume);
    }
    volume_close(volume);
}

Test(store, the_last_put_of_a_key_wins_and_a_volume_may_be_empty)
{
    struct volume_writer *writer = volume_begin(store, named(1));
    for (uint64_t put = 0; put < 4; put++)
        volume_put(writer, put / 2, bytes, put);
    cr_assert_eq(volume_commit(writer, &err), 0);
    struct volume *volume = volume_open(store, named(1));
    struct text value;
    cr_assert(volume_get(volume, 0, &value) && value.len == 1);
    cr_assert(volume_get(volume, 1, &value) && value.len == 3);
    volume_close(volume);
    cr_assert_eq(volume_commit(volume_begin(store, named(2)), &err), 0);
    cr_assert(opens(2));
}

Test(store, an_open_volume_outlives_its_replacement)
{
    cr_assert_eq(write_volume(1, 100), 0);
    struct volume *old = volume_open(store, named(1));
    cr_assert_eq(write_volume(1, 90000), 0);
    cr_assert_eq(store_budget(store)->used, usage().bytes);
    volume_remove(store, named(1));
    cr_assert_not(opens(1));
    cr_assert_eq(store_budget(store)->used, usage().bytes);
    struct text value;
    cr_assert(volume_get(old, 7, &value) && text_equal(value, (struct text){bytes, 100}));
    volume_close(old);
}

Test(store, a_damaged_volume_is_absent_and_removed)
{
    cr_assert_eq(write_volume(1, 150000), 0);
    off_t size = status_of(path_of(1)).st_size;
    for (off_t back = 1; back <= size; back += back < 70 ? 3 : 4001) {
        cr_assert_eq(write_volume(1, 150000), 0);
        int fd = open(path_of(1), O_RDWR);
        char byte;
        cr_assert_eq(pread(fd, &byte, 1, size - back), 1);
        byte ^= 1;
        cr_assert_eq(back % 5 ? pwrite(fd, &byte, 1, size - back) - 1 : ftruncate(fd, size - back),
                     0);
        close(fd);
        cr_assert_not(opens(1));
        cr_assert_eq(usage().files, 0);
    }
}

static void expect_to_outlive_a_cut(bool has_writer_already)
{
    cr_assert_eq(write_volume(1, 90000), 0);
    int fd = has_writer_already ? open(path_of(1), O_WRONLY) : -1;
    struct volume *volume = volume_open(store, named(1));
    struct text before, after;
    cr_assert(volume && volume_get(volume, 7, &before));
    cr_assert_eq(truncate(path_of(1), 0), 0);
    cr_assert(text_equal(before, (struct text){bytes, 90000}));
    cr_assert(volume_get(volume, 7, &after) && text_equal(before, after));
    volume_close(volume);
    close(fd);
}

Test(store, an_open_volume_outlives_a_cut_with_or_without_a_lease)
{
    expect_to_outlive_a_cut(false);
    expect_to_outlive_a_cut(true);
}

Test(store, a_volume_under_another_name_is_refused)
{
    cr_assert_eq(write_volume(1, 100), 0);
    cr_assert_eq(rename(path_of(1), path_of(2)), 0);
    cr_assert_not(opens(2));
}

Test(store, everything_is_private)
{
    cr_assert_eq(mode_of(FOLDER), 0700);
    cr_assert_eq(chmod(FOLDER, 0755), 0);
    reopen(MIB);
    cr_assert_eq(mode_of(FOLDER), 0700);

    cr_assert_eq(write_volume(1, 100), 0);
    cr_assert_eq(mode_of(path_of(1)), 0600);
    struct volume *volume = volume_open(store, named(1));
    struct volume_writer *writer = volume_begin(store, named(2));
    volume_put(writer, 1, bytes, 1);
    int ours = 0;
    for (int fd = 0; fd < 256; fd++) {
        char link[32], target[256] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, FOLDER)) {
            cr_assert_eq(fcntl(fd, F_GETFD), FD_CLOEXEC, "%s", target);
            ours++;
        }
    }
    cr_assert_geq(ours, 3);
    volume_abandon(writer);
    volume_close(volume);
    cr_assert_eq(usage().files, 1);
}

Test(store, a_folder_that_cannot_be_ours_is_refused)
{
    struct store *other;
    make_file("file");
    cr_assert_eq(store_open("file/index", MIB, &other, &err), ENOTDIR);
    if (chown(FOLDER, geteuid() + 1, (gid_t)-1) == 0)
        cr_assert_eq(store_open(FOLDER, MIB, &other, &err), EACCES);
}

Test(store, the_least_recently_used_volumes_go_first)
{
    reopen(4 * (uint64_t)MIB);
    for (uint8_t number = 1; number <= 30; number++) {
        cr_assert_eq(write_volume(number, 300 * (size_t)KIB), 0, "%s", err.message);
        cr_assert(opens(1));
        cr_assert_leq(usage().bytes, 4 * (uint64_t)MIB);
    }
    cr_assert(!opens(2) && opens(29) && opens(30));
    reopen(MIB);
    cr_assert_leq(usage().bytes, MIB);
    cr_assert_eq(write_volume(31, 2 * (size_t)MIB), E2BIG);
    cr_assert(opens(30), "volumes were removed in vain");
    cr_assert_eq(store_budget(store)->used, usage().bytes);
}

Test(store, the_disks_own_blocks_stay_within_the_limit)
{
    enum { LIMIT = 512 * KIB, SPILLS = 40 };
    struct spill *spills[SPILLS] = {0};
    reopen(LIMIT);
    for (uint8_t number = 0; number < 120; number++) {
        cr_assert_eq(write_volume(number, (size_t)number * 50), 0, "%s", err.message);
        cr_assert_eq(spill_add(&disk, &spills[number % SPILLS], "x", 1, &(uint64_t){0}, &err), 0);
        uint64_t taken = usage().bytes;
        for (size_t i = 0; i < SPILLS && spills[i]; i++) {
            struct stat status;
            taken += fstat(spill_fd(spills[i]), &status) ? LIMIT : (uint64_t)status.st_blocks * 512;
        }
        cr_assert_leq(taken, LIMIT);
    }
    for (size_t i = 0; i < SPILLS; i++)
        spill_close(spills[i]);
    cr_assert_eq(store_budget(store)->used, usage().bytes);
}

Test(store, a_volume_that_is_being_written_takes_no_more_than_is_counted)
{
    static const size_t LENS[] = {10, 1400, 2100, 4100, 70000};
    for (size_t i = 0; i < COUNT_OF(LENS); i++) {
        struct volume_writer *writer = volume_begin(store, named(1));
        for (uint64_t key = 0, total = 0; total < 3 * (uint64_t)MIB; total += LENS[i] + 20) {
            volume_put(writer, ++key, bytes, LENS[i]);
            if (key % 500 == 1)
                cr_assert_leq(usage().bytes, store_budget(store)->used, "%zu", LENS[i]);
        }
        volume_abandon(writer);
    }
}

Test(store, an_open_volume_is_not_evicted_since_that_would_free_nothing)
{
    reopen(MIB);
    cr_assert_eq(write_volume(1, 300 * (size_t)KIB), 0);
    struct volume *open = volume_open(store, named(1));
    for (uint8_t number = 2; number < 8; number++)
        cr_assert_eq(write_volume(number, 300 * (size_t)KIB), 0, "%s", err.message);
    cr_assert(!volume_is_removed(store, open) && !opens(2) && opens(7));
    volume_close(open);
}

static int write_resident(uint8_t number, size_t len)
{
    struct volume_writer *writer = volume_begin_resident(store, named(number));
    volume_put(writer, 7, "replaced", 8);
    volume_put(writer, 7, bytes, len);
    return volume_commit(writer, &err);
}

static bool holds(uint8_t number, size_t len)
{
    struct volume *volume = volume_open(store, named(number));
    struct text value;
    bool does = volume && volume_get(volume, 7, &value) &&
                text_equal(value, (struct text){bytes, len}) && !volume_get(volume, 8, &value);
    volume_close(volume);
    return does;
}

Test(store, residents_have_no_files_and_keep_to_their_memory)
{
    store_set_host(store, (struct store_host){.memory = 10 * (uint64_t)KIB});
    for (uint8_t number = 1; number <= 30; number++)
        cr_assert(write_resident(number, KIB) == 0 && holds(number, KIB) && opens(1));
    cr_assert(usage().files == 0 && !opens(2) && opens(29));
    cr_assert(write_resident(1, MIB) == 0 && holds(1, MIB) && usage().files == 1);
    cr_assert(write_resident(1, 0) == 0 && holds(1, 0) && usage().files == 0);
    volume_remove(store, named(1));
    cr_assert_not(opens(1));
}

Test(store, only_dead_files_of_ours_are_swept)
{
    const char *dead = "cache/index/cridfs-0123456789abcdef0123456789abcdef.partial";
    make_file(dead);
    make_file("cache/index/cridfs-notes.volume");
    make_file("cache/index/thesis.partial");
    struct volume_writer *live = volume_begin(store, named(1));
    struct store *other;
    cr_assert_eq(store_open(FOLDER, 0, &other, &err), 0);
    store_close(other);
    cr_assert_neq(access(dead, F_OK), 0);
    cr_assert_eq(volume_commit(live, &err), 0);
    reopen(0);
    cr_assert_eq(usage().files, 2);
}

Test(store, a_deleted_folder_is_made_again)
{
    cr_assert_eq(write_volume(1, 100), 0);
    remove_tree("cache");
    cr_assert_not(opens(1));
    cr_assert_eq(write_volume(2, 100), 0, "%s", err.message);
    cr_assert(opens(2));
    cr_assert_eq(store_budget(store)->used, usage().bytes);
    remove_tree("cache");
    struct spill *spill;
    cr_assert_eq(spill_open(&disk, &spill, &err), 0, "%s", err.message);
    cr_assert_eq(spill_append(spill, bytes, 10, &err), 0);
    spill_close(spill);
}

static bool close_cached(void *context, const struct budget *asked)
{
    (void)asked;
    struct spill **cached = context;
    bool any = *cached;
    spill_close(*cached);
    *cached = NULL;
    return any;
}

Test(store, spills_push_out_cached_results_and_then_volumes)
{
    enum { PART = 400 * KIB };
    struct spill *cached, *spill;
    reopen(MIB);
    store_budget(store)->reclaim = close_cached;
    store_budget(store)->context = (void *)&cached;
    cr_assert_eq(spill_open(&disk, &cached, &err), 0);
    cr_assert_eq(spill_open(&disk, &spill, &err), 0);
    cr_assert_eq(spill_append(cached, bytes, PART, &err), 0);
    cr_assert_eq(usage().files, 0);
    cr_assert_eq(write_volume(1, PART), 0);

    cr_assert_eq(spill_append(spill, bytes, PART, &err), 0);
    cr_assert(!cached && opens(1));
    cr_assert_eq(spill_append(spill, bytes + PART, PART, &err), 0);
    cr_assert_not(opens(1));
    cr_assert_eq(spill_append(spill, bytes, PART, &err), E2BIG);
    cr_assert(strstr(err.message, "--index-size"));

    char part[100];
    cr_assert_eq(spill_read(spill, PART - 50, part, sizeof part, &err), 0);
    cr_assert_arr_eq(part, bytes + PART - 50, sizeof part);
    cr_assert_eq(spill_read(spill, spill_size(spill) - 50, part, sizeof part, &err), EIO);
    spill_close(spill);
    cr_assert_eq(store_budget(store)->used, usage().bytes);
}

/* A limit on the size of files stands in for a full disk. */
Test(store, a_full_disk_fails_cleanly)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, before.rlim_max}), 0);
    struct spill *spill;
    cr_assert_eq(spill_open(&disk, &spill, &err), 0);
    cr_assert_eq(spill_append(spill, bytes, sizeof bytes, &err), E2BIG);
    cr_assert_eq(spill_size(spill), 0);
    spill_close(spill);
    cr_assert_neq(write_volume(1, sizeof bytes), 0);
    cr_assert_eq(usage().files, 0);
    cr_assert_eq(store_budget(store)->used, usage().bytes);
    setrlimit(RLIMIT_FSIZE, &before);
}
