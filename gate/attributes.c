#include "gate/attributes.h"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/util.h"
#include "gate/gate.h"
#include "index/store.h"

/* A digest of the content, and then `key=value` with a NUL after each. */
#define STORED_AS "user.cridfs.upload"
#define KEY_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
enum { LONGEST_KEY = 128, CHUNK = 256 << 10 };

static int digest_content(const struct input *input, uint64_t size, struct job *job,
                          struct arena *arena, struct digest *digest, struct error *err)
{
    struct digester digester;
    digest_begin(&digester);
    char *bytes = arena_alloc(arena, CHUNK);
    int rc = bytes ? 0 : fail_memory(err);
    for (uint64_t at = 0; !rc && at < size; at += CHUNK) {
        size_t len = MIN(size - at, CHUNK);
        if (!(rc = job_yield(job, err)) && !(rc = input_read_file(input, at, len, bytes, err)))
            digest_add_number(&digester, block_checksum(bytes, len));
    }
    *digest = digest_end(&digester);
    return rc;
}

static void drop_key(struct buf *record, struct text key_and_sign)
{
    for (size_t at = sizeof(struct digest), len; !record->failed && at < record->len; at += len) {
        len = strlen(record->data + at) + 1;
        if (strncmp(record->data + at, key_and_sign.data, key_and_sign.len) == 0) {
            memmove(record->data + at, record->data + at + len, record->len - at - len);
            record->len -= len;
            return;
        }
    }
}

static int add_line(struct buf *record, struct text line, struct error *err)
{
    line.len -= text_ends_with(line, "\r");
    if (line.len == 0)
        return 0;
    struct text key = {line.data, 0};
    while (key.len < line.len && line.data[key.len] && strchr(KEY_BYTES, line.data[key.len]))
        key.len++;
    if (key.len == 0 || key.len > LONGEST_KEY || key.len == line.len || line.data[key.len] != '=' ||
        memchr(line.data, '\0', line.len))
        return fail(err, EIO,
                    "a filter's attribute must be key=value, with up to %d letters, digits and "
                    "_ - . for its key, not '%s'",
                    LONGEST_KEY, text_shown(line).string);
    if (text_same_name(key, text_of("version")))
        return fail(err, EIO, "a filter cannot set the attribute 'version'");
    drop_key(record, (struct text){key.data, key.len + 1});
    buf_add(record, line.data, line.len);
    buf_add_char(record, '\0');
    return 0;
}

static int seal(struct engine *engine, int fd, struct buf *record, struct job *job,
                struct error *err)
{
    struct input input = source_input(engine, job->user, fd);
    struct arena arena = {0};
    struct stamp stamp;
    int rc = input_stamp(&input, &stamp, err);
    if (!rc)
        rc = digest_content(&input, stamp.size, job, &arena, (void *)record->data, err);
    arena_free(&arena);
    if (rc || fsetxattr(fd, STORED_AS, record->data, record->len, 0) == 0)
        return rc;
    error_set_system(err, "the disk cannot keep %zu bytes of extended attributes", record->len);
    return err->code = EIO;
}

int attributes_store(struct engine *engine, int fd, struct text lines, struct job *job,
                     struct error *err)
{
    struct buf record = {0};
    buf_add(&record, &(struct digest){0}, sizeof(struct digest));
    int rc = 0;
    for (size_t at = 0, len; !rc && at < lines.len; at += len + 1) {
        const char *end = memchr(lines.data + at, '\n', lines.len - at);
        len = end ? (size_t)(end - lines.data) - at : lines.len - at;
        rc = add_line(&record, (struct text){lines.data + at, len}, err);
    }
    if (!rc && !(rc = buf_check(&record, err)) && record.len > sizeof(struct digest))
        rc = seal(engine, fd, &record, job, err);
    buf_free(&record);
    return rc;
}

bool attributes_exist(const struct reader *reader, const struct table_entry *entry)
{
    struct table_entry copy = *entry;
    struct error ignored;
    int fd;
    if (entry->spec.purposes_count)
        return false;
    if (catalog_open(reader, &copy, &fd, &ignored))
        return true; /* they may, and attributes_show() will meet the error */
    bool exist = fgetxattr(fd, STORED_AS, NULL, 0) > 0;
    close(fd);
    return exist;
}

static int block_hides(const struct secure_scan *scan, uint64_t block, struct job *job, bool *hides,
                       struct error *err)
{
    struct visibility visibility;
    gate_visibility(scan, block, &visibility);
    bool is_clear = true;
    for (uint32_t source = 0; source < scan->sources->count; source++)
        is_clear &= visibility_is_clear(&visibility, source);
    *hides = visibility.block->rows < visibility.block->size ||
             visibility.rows_shown < visibility.block->rows;
    if (*hides || is_clear)
        return 0;
    struct arena scratch = job_scratch(job);
    struct passage *passage;
    int rc = job_yield(job, err);
    if (!rc && !(rc = secure_fetch(scan, WHOLE_BLOCK(block), &scratch, &passage, err)))
        rc = gate_hides(passage, job, hides, err);
    arena_free(&scratch);
    return rc;
}

static int table_hides(const struct reader *reader, struct table_entry *entry,
                       const struct opened *opened, struct job *job, struct arena *arena,
                       bool *hides, struct error *err)
{
    const struct table *table = opened->table;
    struct secure_scan *scan;
    if ((*hides = table->facts.fault.code || table->facts.tail_withheld))
        return 0;
    struct security_context context = {.reader = reader, .auths = &reader->auths};
    int rc = secure_open(opened, &context, NULL, entry, arena, job, &scan, err);
    for (uint32_t i = 0; !rc && i < scan->sources->columns.count; i++) {
        const struct exposure *exposure = &scan->exposures[scan->sources->columns.fields[i].slot];
        *hides |= exposure->is_closed || exposure->mask;
    }
    for (uint64_t block = 0; !rc && !*hides && block < table->facts.block_count; block++)
        rc = block_hides(scan, block, job, hides, err);
    return rc;
}

/* Times can be set back, so the content itself is asked, once for each version. */
static int content_of(struct engine *engine, const struct table_entry *entry,
                      const struct input *input, struct job *job, struct arena *arena,
                      struct digest *content, struct error *err)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "content");
    digest_add_string(&digester, site_data_path(engine->site));
    digest_add_string(&digester, entry->file);
    digest_add(&digester, &entry->stamp, sizeof entry->stamp);
    struct digest name = digest_end(&digester);
    if (memo_recall(engine->store, &name, content, sizeof *content))
        return 0;
    struct stamp now;
    int rc = digest_content(input, entry->stamp.size, job, arena, content, err);
    if (rc || (rc = input_stamp(input, &now, err)))
        return rc;
    if (!stamp_equal(&now, &entry->stamp))
        return fail_changed(err);
    struct buf origin = {0};
    origin_add_table(engine->site, entry, &origin);
    memo_keep(engine->store, &name, &origin, content, sizeof *content);
    buf_free(&origin);
    return 0;
}

static int show(struct engine *engine, const struct table_entry *entry, const struct input *input,
                struct job *job, struct arena *arena, struct buf *attributes, struct error *err)
{
    char *record = arena_alloc(arena, XATTR_SIZE_MAX);
    if (!record)
        return fail_memory(err);
    struct digest content;
    ssize_t len = fgetxattr(input->fd, STORED_AS, record, XATTR_SIZE_MAX);
    if (len <= (ssize_t)sizeof content || record[len - 1] != '\0')
        return 0;
    int rc = content_of(engine, entry, input, job, arena, &content, err);
    if (!rc && memcmp(&content, record, sizeof content) == 0)
        buf_add(attributes, record + sizeof content, (size_t)len - sizeof content);
    return rc ? rc : buf_check(attributes, err);
}

int attributes_show(struct engine *engine, const struct reader *reader,
                    const struct table_entry *found, struct job *job, struct buf *attributes,
                    struct error *err)
{
    struct table_entry entry = *found;
    struct arena arena = {0};
    struct opened opened;
    bool hides = false;
    int rc = entry.is_raw ? opened_file(&opened, &arena, engine, reader, &entry, err)
                          : opened_get(&opened, &arena, engine, reader, &entry, job, err);
    if (!rc)
        rc = entry.is_raw ? input_settled_stamp(&opened.input, &entry.stamp, err)
                          : table_hides(reader, &entry, &opened, job, &arena, &hides, err);
    if (!rc && !hides)
        rc = show(engine, &entry, &opened.input, job, &arena, attributes, err);
    arena_free(&arena);
    return rc == SOURCE_CHANGED ? 0 : input_errno(rc, err);
}
