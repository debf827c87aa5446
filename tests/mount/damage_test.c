/* A mount whose index, index disk or source lets it down. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "index/volume.h"
#include "tests/support/mounted.h"

enum { READER = 2001, ROWS = 20000, MIB = 1 << 20 };
#define HEADER "id,text,@label\n"
#define ROW_PAIR "%1$06d,k%2$030d,a\n%1$06d,secret,b\n"
/* As long, but the other row of each pair shows. */
#define OTHER_ROW_PAIR "%1$06d,k%2$030d,b\n%1$06d,public,a\n"

/* It ends in blocks that a sound index lets the reader skip. */
static const char *table_of(const char *row_pair)
{
    return mounted_text("%s%s", mounted_table(HEADER, row_pair, ROWS),
                        mounted_table("", "0,%060d,b\n", ROWS / 2));
}

static void prepare(void)
{
    mounted_prepare();
    mounted_put("cridfs.yaml", "w", "users: {2001: [a]}\ntables: {'*': {}}\n");
    mounted_put("t.csv", "w", table_of(ROW_PAIR));
}

TestSuite(mount_damage, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

/* Each call asks for other rows, so no cached result answers. */
static void expect_right_answers(void)
{
    static int id;
    id = (id + 7919) % ROWS + 1;
    const char *row = mounted_text("id,text\n%06d,k%030d\n", id, id);
    cr_assert_str_eq(mounted_read(READER, mounted_text("t.csv?where=id=%d", id)), row);
    cr_assert_str_eq(mounted_read(READER, mounted_text("t.csv?where=text='k%030d'", id)), row);
    cr_assert_str_eq(mounted_read(READER, mounted_text("t.csv?where=id>%d&agg=n=count()", id)),
                     mounted_text("n\n%d\n", ROWS - id));
}

static void expect_index_in_use(void)
{
    unsigned long long before = mounted_metric("blocks_skipped_total");
    expect_right_answers();
    cr_assert_gt(mounted_metric("blocks_skipped_total"), before);
}

static void flip_bits(int fd, char *bytes, size_t size)
{
    static unsigned seed = 1;
    for (size_t at = 0; at < size; at += 1 + (size_t)rand_r(&seed) % 16)
        bytes[at] = (char)(bytes[at] ^ 1 << rand_r(&seed) % 8);
    cr_assert_eq(pwrite(fd, bytes, size, 0), (ssize_t)size);
}

static void zero(int fd, char *bytes, size_t size)
{
    cr_assert_eq(pwrite(fd, memset(bytes, 0, size), size, 0), (ssize_t)size);
}

static void cut(int fd, char *bytes, size_t size)
{
    (void)bytes;
    cr_assert_eq(ftruncate(fd, (off_t)size / 4), 0);
}

/* The version follows the magic word, in the seal at the end. */
static void give_another_format(int fd, char *bytes, size_t size)
{
    static const char MAGIC[] = "cridfs\n";
    char *seal = memmem(bytes + size - 128, 128, MAGIC, sizeof MAGIC);
    uint64_t format = INDEX_FORMAT + 1;
    cr_assert_not_null(seal);
    cr_assert_eq(pwrite(fd, &format, sizeof format, seal + sizeof MAGIC - bytes), sizeof format);
}

typedef void damage(int fd, char *bytes, size_t size);
static damage *const DAMAGES[] = {flip_bits, zero, cut, give_another_format};

static void damage_index(damage *harm)
{
    static char bytes[MIB];
    glob_t files;
    cr_assert_eq(glob(mounted_path("index/*.volume"), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        int fd = open(files.gl_pathv[i], O_RDWR);
        ssize_t size = read(fd, bytes, sizeof bytes);
        cr_assert(size > 0 && size < MIB);
        harm(fd, bytes, (size_t)size);
        close(fd);
    }
    globfree(&files);
}

Test(mount_damage, a_damaged_index_changes_no_answer_and_is_rebuilt)
{
    mounted_start(NULL);
    expect_index_in_use();
    for (size_t i = 0; i < COUNT_OF(DAMAGES); i++) {
        damage_index(DAMAGES[i]);
        expect_index_in_use();
        mounted_stop();
        mounted_start(NULL);
        expect_index_in_use();
        cr_assert_gt(mounted_metric("scanned_bytes_total"), ROWS * 50, "it was not rebuilt");
    }
    mounted_stop();
}

Test(mount_damage, an_index_that_is_cut_under_a_stream_changes_no_byte)
{
    mounted_start(NULL);
    const char *due = mounted_table("id,text\n", "%06d,k%030d\n", ROWS);
    int fd = mounted_open(READER, "t.csv?stream", O_RDONLY);
    char first;
    cr_assert_eq(read(fd, &first, 1), 1);
    damage_index(cut);
    const char *rest = mounted_drain(fd);
    close(fd);
    cr_assert(rest && strcmp(rest, due + 1) == 0);
    mounted_stop();
}

Test(mount_damage, the_index_of_other_data_with_the_same_names_sizes_and_times_is_not_used)
{
    const char *path = mounted_path("data/t.csv"), *aside = mounted_path("t.csv");
    struct stat status;
    cr_assert(stat(path, &status) == 0 && rename(path, aside) == 0);
    mounted_put("t.csv", "w", table_of(OTHER_ROW_PAIR));
    cr_assert_eq(utimensat(AT_FDCWD, path, (struct timespec[]){status.st_atim, status.st_mtim}, 0),
                 0);
    mounted_start(NULL);
    cr_assert_str_eq(mounted_read(READER, "t.csv?where=id=7"), "id,text\n000007,public\n");
    mounted_stop();

    cr_assert_eq(rename(aside, path), 0);
    mounted_start(NULL);
    expect_index_in_use();
    mounted_stop();
}

static void fill_index_disk(void)
{
    static const char PAGE[4096];
    int fd = open(mounted_path("index/ballast"), O_WRONLY | O_CREAT | O_APPEND, 0600);
    while (write(fd, PAGE, sizeof PAGE) > 0)
        continue;
    cr_assert_eq(errno, ENOSPC);
    close(fd);
}

Test(mount_damage, a_full_index_disk_slows_or_refuses)
{
    static const char SORT[] = "t.csv?let=pad=concat(text,text,text)&sort=pad";
    const char *index = mounted_path("index");
    cr_assert(mkdir(index, 0700) == 0 && mount("index", index, "tmpfs", 0, "size=16m") == 0);
    fill_index_disk();
    mounted_start("8MiB");
    expect_right_answers();
    mounted_expect_refusal(READER, SORT, E2BIG, "disk");

    /* With room for each first part of a volume. */
    for (off_t room = 4096; room <= 32768; room += 4096) {
        cr_assert_eq(truncate(mounted_path("index/ballast"), (off_t)16 * MIB - room), 0);
        cr_assert_eq(utimensat(AT_FDCWD, mounted_path("data/t.csv"), NULL, 0), 0);
        expect_right_answers();
    }
    cr_assert_eq(unlink(mounted_path("index/ballast")), 0);
    cr_assert_eq(mounted_stat(READER, SORT, NULL), 0);

    mounted_put("t.csv", "a", "0,secret,b\n");
    expect_index_in_use();
    fill_index_disk();
    damage_index(cut);
    expect_index_in_use();
    mounted_stop();
}

/* Reads on to the end, and says whether it got there. Every byte is of the old version. */
static bool reads_as_before(int fd, const char *due)
{
    static char bytes[1 << 16];
    size_t left = strlen(due);
    ssize_t got;
    for (; (got = read(fd, bytes, sizeof bytes)) > 0; due += got, left -= (size_t)got)
        cr_assert((size_t)got <= left && memcmp(bytes, due, (size_t)got) == 0);
    cr_assert(got == 0 ? left == 0 : errno == EIO, "%zu bytes are missing: %m", left);
    close(fd);
    return got == 0;
}

static void change_source_under_readers(const char *mode, const char *replacement)
{
    static const char WIDE[] = "t.csv?let=text=concat(text,text,text,text,text,text,text,text)";
    const char *narrow = mounted_table("id\n", "%06d\n", ROWS);
    const char *wide = mounted_table(
        "id,text\n", "%1$06d,k%2$030dk%2$030dk%2$030dk%2$030dk%2$030dk%2$030dk%2$030dk%2$030d\n",
        ROWS);
    mounted_start("8MiB");
    int kept = mounted_open(READER, "t.csv?cols=id", O_RDONLY);
    int too_large = mounted_open(READER, WIDE, O_RDONLY);
    int stream = mounted_open(READER, mounted_text("%s&stream", WIDE), O_RDONLY);
    char first;
    cr_assert_eq(read(stream, &first, 1), 1);

    mounted_put("t.csv", mode, replacement);
    cr_expect(reads_as_before(kept, narrow));
    cr_expect_not(reads_as_before(too_large, wide));
    cr_expect(strstr(mounted_last_error(READER), "rewritten"));
    cr_expect_not(reads_as_before(stream, wide + 1));
    cr_expect_str_eq(mounted_read(READER, "t.csv?limit=1"), "id,text\n000001,public\n");
    mounted_stop();
}

Test(mount_damage, a_source_that_is_cut_gives_the_old_version_or_an_error)
{
    change_source_under_readers("w", mounted_table(HEADER, OTHER_ROW_PAIR, 1));
}

Test(mount_damage, a_source_that_is_rewritten_in_place_gives_the_old_version_or_an_error)
{
    change_source_under_readers("r+", table_of(OTHER_ROW_PAIR));
}
