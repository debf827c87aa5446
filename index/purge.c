/* A table whose file only grew is kept, since its next reading then starts at the old end. To know
 * that, its old bytes are checksummed again, within limits: dropping it is always right. */
#include "index/purge.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "index/origin.h"
#include "index/table.h"

/* For all the checksumming of one run. */
#define PATIENCE (3 * SECOND)
/* A folder that changed within this time may change again and keep its stamp. */
#define LONGEST_TICK (2 * SECOND)
/* For a file that keeps growing and is not read, more would cost more than indexing it afresh. */
enum { MOST_CHECKS = 4 };

struct seen_file {
    const char *path;
    struct stamp stamp;
};

struct grown {
    struct digest table;
    struct stamp indexed, checked;
    unsigned checks;
};

/* What one run learns. */
struct findings {
    struct arena arena;
    void *seen;          /* a tree of the sources, by path */
    void *grown;         /* a tree of the tables that it kept although their files had changed */
    struct stamp folder; /* the store's before the run; all zeros if that tells nothing */
};

struct purge {
    struct store *store;
    uint64_t memory;
    pthread_mutex_t lock; /* guards all below */
    struct findings before, now;
    int64_t deadline;
};

static void keep_in_arena(void *item)
{
    (void)item;
}

static void findings_free(struct findings *findings)
{
    tdestroy(findings->seen, keep_in_arena);
    tdestroy(findings->grown, keep_in_arena);
    arena_free(&findings->arena);
    *findings = (struct findings){0};
}

int purge_open(struct store *store, uint64_t memory, struct purge **purge, struct error *err)
{
    if (!(*purge = malloc(sizeof **purge)))
        return fail_memory(err);
    **purge = (struct purge){.store = store, .memory = memory, .lock = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

void purge_close(struct purge *purge)
{
    if (purge)
        findings_free(&purge->now);
    free(purge);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct seen_file *)a)->path, ((const struct seen_file *)b)->path);
}

/* Asks the disk once in a run, however many volumes come from the file. NULL if memory is out. */
static const struct seen_file *look(struct findings *findings, const char *path)
{
    struct seen_file **found = tfind(&(struct seen_file){.path = path}, &findings->seen, by_path);
    if (found)
        return *found;
    struct seen_file *seen = ARENA_NEW(&findings->arena, struct seen_file, 1);
    if (!seen || !(seen->path = arena_string(&findings->arena, path)) ||
        !tsearch(seen, &findings->seen, by_path))
        return NULL;
    stamp_at(path, &seen->stamp);
    return seen;
}

static bool blocks_stand(const struct purge *purge, const struct table *table,
                         const struct input *input)
{
    const struct form *form = &table->layout.form;
    const struct block head = {.checksum = form->head_checksum, .len = (uint32_t)form->rows_start};
    struct arena scratch = {0};
    bool stands = true;
    for (uint64_t i = 0; stands && i <= table->facts.block_count; i++) {
        struct text bytes;
        struct error ignored;
        stands = clock_now() < purge->deadline &&
                 !block_read(i ? &table->blocks[i - 1] : &head, input, &scratch, &bytes, &ignored);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return stands;
}

/* `*checked` is the version that was read. A fault's message may quote a row that is in no block.
 */
static bool file_starts_with(const struct purge *purge, const char *path, const struct table *table,
                             struct stamp *checked)
{
    if (table->facts.block_count < 2 || table->facts.fault.code)
        return false;
    struct metrics uncounted = {0};
    struct input input = {open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), &uncounted,
                          purge->memory, .may_grow = true};
    if (input.fd < 0)
        return false;
    struct error ignored;
    bool stands = !input_settled_stamp(&input, checked, &ignored) &&
                  !input_begin(&input, checked->size, &table->facts.coding, &ignored) &&
                  blocks_stand(purge, table, &input);
    input_end(&input);
    close(input.fd);
    return stands;
}

static int by_table_and_version(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct grown, checked));
}

static const struct grown *find_grown(const struct findings *findings,
                                      const struct origin_file *file)
{
    struct grown wanted = {file->table, .indexed = file->stamp};
    struct grown **found = tfind(&wanted, &findings->grown, by_table_and_version);
    return found ? *found : NULL;
}

static bool check_grown(const struct purge *purge, const char *path, struct grown *grown)
{
    if (grown->checks++ == MOST_CHECKS)
        return false;
    struct table *table = table_load(purge->store, &grown->table);
    bool stands = table && stamp_equal(&table->facts.stamp, &grown->indexed) &&
                  file_starts_with(purge, path, table, &grown->checked);
    table_release(table);
    return stands;
}

static bool start_stands(const struct purge *purge, const struct origin_file *file)
{
    struct metrics uncounted = {0};
    struct input input = {open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
                          .metrics = &uncounted};
    bool stands =
        input.fd >= 0 && clock_now() < purge->deadline && range_stands(&file->start, &input);
    if (input.fd >= 0)
        close(input.fd);
    return stands;
}

static bool has_only_grown(struct purge *purge, const struct origin_file *file,
                           const struct stamp *now)
{
    if (file->start.end)
        return start_stands(purge, file);
    if (digest_equal(&file->table, &(struct digest){0}) || now->size < file->stamp.size)
        return false;
    if (find_grown(&purge->now, file))
        return true;
    const struct grown *earlier = find_grown(&purge->before, file);
    struct grown grown = earlier ? *earlier : (struct grown){file->table, .indexed = file->stamp};
    if (!stamp_equal(&grown.checked, now) && !check_grown(purge, file->path, &grown))
        return false;
    const char *kept = arena_copy(&purge->now.arena, &grown, sizeof grown);
    if (kept)
        (void)tsearch(kept, &purge->now.grown, by_table_and_version);
    return true;
}

static bool file_stands(struct purge *purge, const struct origin_file *file)
{
    const struct seen_file *seen = look(&purge->now, file->path);
    if (!seen)
        purge->now.folder = (struct stamp){0};
    else if (stamp_equal(&seen->stamp, &file->stamp))
        return true;
    struct stamp now; /* the volume may be newer than that look */
    if (stamp_at(file->path, &now))
        return stamp_equal(&now, &file->stamp) || has_only_grown(purge, file, &now);
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG)
        return false;
    purge->now.folder = (struct stamp){0}; /* the disk may answer next time */
    return true;
}

static bool is_kept(void *context, struct text origin)
{
    bool stands = origin.len > 0;
    for (struct origin_file file; stands && origin.len;)
        stands = origin_next(&origin, &file) && file_stands(context, &file);
    return stands;
}

static void find_change(const void *node, VISIT visit, void *found)
{
    const struct seen_file *seen = *(const struct seen_file *const *)node;
    bool *has_changed = found;
    if (*has_changed || (visit != postorder && visit != leaf))
        return;
    struct stamp now;
    stamp_at(seen->path, &now);
    *has_changed = !stamp_equal(&now, &seen->stamp);
}

static bool is_as_found(const struct findings *findings, const struct stamp *folder)
{
    bool has_changed = !folder->changed || !stamp_equal(folder, &findings->folder);
    twalk_r(findings->seen, find_change, &has_changed);
    return !has_changed;
}

void purge_run(struct purge *purge)
{
    pthread_mutex_lock(&purge->lock);
    struct stamp folder = store_stamp(purge->store);
    if (!is_as_found(&purge->now, &folder)) {
        purge->before = purge->now;
        purge->now = (struct findings){0};
        if (folder.changed < clock_date() * SECOND - LONGEST_TICK)
            purge->now.folder = folder;
        purge->deadline = clock_now() + PATIENCE;
        if (!store_keep_only(purge->store, is_kept, purge))
            purge->now.folder = (struct stamp){0};
        findings_free(&purge->before);
    }
    pthread_mutex_unlock(&purge->lock);
}
