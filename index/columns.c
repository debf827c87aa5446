#include "index/columns.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/util.h"
#include "formats/csv/grid.h"
#include "index/store_files.h"

/* A smaller table is read whole in no time, and a block of fewer rows has little to compress. */
enum { FEWEST_BLOCKS = 16, FEWEST_ROWS = 64, END_REGION = 128 << 10 };
enum { SEAL = sizeof(uint64_t) };
/* Tables that are both in use must not push out each other's columns. */
#define LONG_IDLE (3600 * SECOND)

static bool is_linked(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink;
}

/* Has the table's descriptor, whose number stays, stand for the file that has the name now. The
 * table's lock is held.
 *
 * Whoever replaces a table's volume removes its columns afterwards. So a file that is made for a
 * volume that has gone is found out here, or else removed there. */
static bool reopen(struct table *table, bool creates)
{
    if (is_linked(table->columns))
        return true;
    if (volume_is_removed(table->store, table->volume))
        return false;
    int fd = store_open_columns(table->store, &table->name, creates);
    if (fd >= 0 && creates && volume_is_removed(table->store, table->volume))
        store_remove_columns(table->store, &table->name);
    if (fd >= 0 && table->columns >= 0) {
        dup3(fd, table->columns, O_CLOEXEC);
        close(fd);
    } else if (fd >= 0) {
        table->columns = fd;
    }
    return is_linked(table->columns);
}

static uint64_t usual_size(const struct table *table)
{
    return table_text_size(table) / 4;
}

bool columns_attach(struct table *table)
{
    if (!table->volume || table->facts.block_count < FEWEST_BLOCKS)
        return false;
    pthread_mutex_lock(&table->columns_lock);
    bool has_file = reopen(table, false);
    if (has_file)
        mark_used(table->columns);
    pthread_mutex_unlock(&table->columns_lock);
    if (!has_file)
        store_retire_columns(table->store, usual_size(table), LONG_IDLE);
    return true;
}

void columns_make_room(const struct table *table)
{
    store_retire_columns(table->store, usual_size(table), clock_now() - table->store->opened_at);
}

void columns_drop(const struct table *table)
{
    store_remove_columns(table->store, &table->name);
}

/* The last block, and a line with no line end after it, may be of any size. They have regions too,
 * or a compressed source would be unpacked whole for their sake. */
static bool is_at_end(const struct table *table, uint64_t block)
{
    return block + 1 + table->facts.has_tail >= table->facts.block_count;
}

static bool is_tail(const struct table *table, uint64_t block)
{
    return table->facts.has_tail && block + 1 == table->facts.block_count;
}

/* Not one whose cells are mostly the padding of short rows, nor a line that rules must not read. */
bool columns_cover(const struct table *table, uint64_t block)
{
    const struct block *known = &table->blocks[block];
    return known->rows == known->size &&
           known->rows >= (is_at_end(table, block) ? 1 : FEWEST_ROWS) &&
           (uint64_t)known->rows * table->layout.form.dialect.fields <= known->len &&
           !(is_tail(table, block) && table->facts.tail_in_doubt);
}

static size_t directory_size(const struct region *region)
{
    return (region_profiles_field(region) + 1) * sizeof(struct chunk_place);
}

/* `what` is a field's number, or UINT32_MAX for the directory. */
static uint64_t seal_of(const struct region *region, uint32_t what, const void *bytes, size_t len)
{
    const uint64_t parts[] = {region->seed, what, block_checksum(bytes, len)};
    return XXH3_64bits(parts, sizeof parts);
}

/* `bytes` has room for the seal after them. */
static bool read_sealed(const struct region *region, uint32_t what, struct chunk_place place,
                        void *bytes)
{
    int fd = region->table->columns;
    uint64_t seal;
    if (fd < 0 || !read_fully(fd, bytes, place.len + SEAL, region->offset + place.at))
        return false;
    region->metrics->column_bytes += place.len + SEAL;
    memcpy(&seal, (char *)bytes + place.len, SEAL);
    return seal == seal_of(region, what, bytes, place.len);
}

static bool write_sealed(const struct region *region, uint32_t what, struct chunk_place place,
                         void *bytes)
{
    memcpy((char *)bytes + place.len, &(uint64_t){seal_of(region, what, bytes, place.len)}, SEAL);
    if (write_fully(region->table->columns, bytes, place.len + SEAL, region->offset + place.at))
        return true;
    store_note_failure(region->table->store, errno);
    return false;
}

static struct chunk_place directory_place(const struct region *region)
{
    return (struct chunk_place){0, (uint32_t)directory_size(region)};
}

static void read_directory(const struct region *region)
{
    if (!read_sealed(region, UINT32_MAX, directory_place(region), region->places))
        memset(region->places, 0, directory_size(region));
}

int region_open(struct region *region, struct table *table, uint64_t block, struct metrics *metrics,
                struct arena *arena, struct error *err)
{
    const struct block *known = &table->blocks[block];
    const uint64_t version[] = {table->facts.lineage, known->checksum, known->offset};
    *region = (struct region){table, metrics, (known->offset + 1) / 2, known->len / 2,
                              .seed = XXH3_64bits(version, sizeof version)};
    region->size += is_at_end(table, block) ? END_REGION : 0;
    region->offset += is_tail(table, block) ? END_REGION : 0;
    if (!(region->places = arena_alloc(arena, directory_size(region) + SEAL)))
        return fail_memory(err);
    read_directory(region);
    return 0;
}

int region_read(const struct region *region, uint32_t field, struct arena *arena,
                const char **bytes, struct error *err)
{
    struct chunk_place place = region->places[field];
    char *room = place.len ? arena_alloc(arena, place.len + SEAL) : NULL;
    *bytes = room && read_sealed(region, field, place, room) ? room : NULL;
    return place.len && !room ? fail_memory(err) : 0;
}

bool region_wants(const struct region *region, uint32_t field)
{
    return (region->places[field].len || !region->places[field].at) &&
           store_takes_columns(region->table->store, MIN(region->size, END_REGION)) &&
           directory_size(region) + SEAL <= region->size;
}

/* Where it was before, if it has been made again; else after the others. */
static struct chunk_place find_place(const struct region *region, uint32_t field, size_t len)
{
    if (len && region->places[field].len == len &&
        region->places[field].at + len + SEAL <= region->size)
        return region->places[field];
    uint64_t end = directory_size(region) + SEAL;
    for (size_t i = 0; i < directory_size(region) / sizeof *region->places; i++)
        if (region->places[i].len)
            end = MAX(end, (uint64_t)region->places[i].at + region->places[i].len + SEAL);
    return (struct chunk_place){(uint32_t)end,
                                end + len + SEAL <= region->size ? (uint32_t)len : 0};
}

void region_write(struct region *region, uint32_t field, struct buf *bytes)
{
    struct table *table = region->table;
    struct stat before, after;
    pthread_mutex_lock(&table->columns_lock);
    if (store_spares(table->store, bytes->len + directory_size(region)) &&
        buf_reserve(bytes, SEAL) && reopen(table, true) && fstat(table->columns, &before) == 0) {
        read_directory(region); /* another scan may have added to it */
        struct chunk_place place = region->places[field] = find_place(region, field, bytes->len);
        if (!place.len || write_sealed(region, field, place, bytes->data))
            write_sealed(region, UINT32_MAX, directory_place(region), region->places);
        if (fstat(table->columns, &after) == 0 && after.st_blocks > before.st_blocks)
            store_count_columns(table->store, (uint64_t)(after.st_blocks - before.st_blocks) * 512);
    }
    pthread_mutex_unlock(&table->columns_lock);
}
