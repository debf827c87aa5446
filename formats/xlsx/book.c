#include "formats/xlsx/book.h"

#include <stdlib.h>
#include <zlib.h>

#include "base/util.h"

/* Sheets are packed to a tenth or a fiftieth of their size. */
enum { MOST_EXPANSION = 400, SMALL_PART = 16 << 20, MOST_SHEETS = 16384 };

static zip_int64_t serve_zip(void *context, void *data, zip_uint64_t len, zip_source_cmd_t command)
{
    struct book *book = context;
    const uint64_t size = book->file ? book->file->size : 0; /* it may be closed with no file */
    zip_int64_t position;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        len = MIN(len, size - book->position);
        book->position += len;
        if (!input_read_file(book->file, book->position - len, len, data, &book->failure))
            return (zip_int64_t)len;
        zip_error_set(&book->zip_error, ZIP_ER_READ, 0);
        return -1;
    case ZIP_SOURCE_SEEK:
        position =
            zip_source_seek_compute_offset(book->position, size, data, len, &book->zip_error);
        book->position = position < 0 ? book->position : (uint64_t)position;
        return MIN(position, 0);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)book->position;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = size};
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&book->zip_error, data, len);
    default:
        return 0;
    }
}

static int fail_zip(const struct book *book, zip_error_t *cause, struct error *err)
{
    if (book->failure.code)
        return (*err = book->failure).code;
    if (zip_error_code_zip(cause) == ZIP_ER_MEMORY ||
        (zip_error_code_zip(cause) == ZIP_ER_ZLIB && zip_error_code_system(cause) == Z_MEM_ERROR))
        return fail_memory(err);
    return fail(err, EIO, "the workbook is damaged, cut short or no workbook: %s",
                zip_error_strerror(cause));
}

static int open_archive(struct book *book, struct error *err)
{
    char start[4] = "";
    if (input_read_file(book->file, 0, MIN(book->file->size, sizeof start), start, &book->failure))
        return (*err = book->failure).code;
    if (memcmp(start, "\xD0\xCF\x11\xE0", sizeof start) == 0)
        return fail(err, EIO,
                    "the workbook is encrypted, or in the old format .xls; neither is supported");
    int rc = 0;
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *source = zip_source_function_create(serve_zip, book, &cause);
    if (!source || !(book->zip = zip_open_from_source(source, ZIP_RDONLY, &cause))) {
        zip_source_free(source);
        rc = fail_zip(book, &cause, err);
    }
    zip_error_fini(&cause);
    return rc;
}

int part_open(struct book_part *part, struct book *book, const char *name, struct error *err)
{
    zip_stat_t status;
    /* Only an exact name is found by hash. */
    if ((zip_stat(book->zip, name, 0, &status) != 0 &&
         zip_stat(book->zip, name, ZIP_FL_NOCASE, &status) != 0) ||
        !(part->file = zip_fopen_index(book->zip, status.index, 0)))
        return fail_zip(book, zip_get_error(book->zip), err);
    part->left = status.size;
    if (status.size > SMALL_PART &&
        status.size / MOST_EXPANSION > MIN(status.comp_size, book->file->size))
        return fail(err, E2BIG, "a part of the workbook unpacks to over %d times its size",
                    MOST_EXPANSION);
    return 0;
}

int part_step(struct book_part *part, struct book *book, struct error *err)
{
    char bytes[16 << 10];
    zip_int64_t got = zip_fread(part->file, bytes, sizeof bytes);
    if (got < 0)
        return fail_zip(book, zip_file_get_error(part->file), err);
    if ((uint64_t)got > part->left)
        return fail(err, EIO, "the workbook is damaged: a part is longer than it claims");
    part->left -= (uint64_t)got;
    part->has_ended = !got;
    return xml_feed(&part->parser, (struct text){bytes, (size_t)got}, err);
}

void part_close(struct book_part *part)
{
    if (part->file)
        zip_fclose(part->file);
    part->file = NULL;
    xml_close(&part->parser);
}

int part_read(struct book_part *part, struct book *book, const char *name, struct error *err)
{
    int rc = part_open(part, book, name, err);
    while (!rc && !part->has_ended)
        rc = part_step(part, book, err);
    part_close(part);
    return rc;
}

struct book_index {
    struct book_part part;
    struct book *book;
    const char *folder; /* that a link's target is relative to */
    const char *workbook;
    struct sheet_link {
        const char *id, *target;
    } * links;
    size_t link_count;
};

static struct book_index *index_of(struct xml_parser *parser)
{
    return CONTAINER_OF(parser, struct book_index, part.parser);
}

static void check_room(struct book_index *index, bool is_made)
{
    if (!is_made)
        xml_fail(&index->part.parser, ENOMEM, "out of memory");
    else if (index->link_count > MOST_SHEETS || index->book->sheet_count > MOST_SHEETS ||
             index->book->arena.size > SMALL_PART)
        xml_fail(&index->part.parser, E2BIG, "the workbook has more than %d sheets", MOST_SHEETS);
}

static void take_link(struct xml_parser *parser, const char *name, const char **attributes)
{
    (void)name;
    struct book_index *index = index_of(parser);
    struct book *book = index->book;
    const struct text type = text_of(xml_attribute(attributes, "Type"));
    const char *target = xml_attribute(attributes, "Target");
    target = arena_printf(&book->arena, "%s%s", *target == '/' ? "" : index->folder,
                          target + (*target == '/'));
    bool is_made = target;
    if (text_ends_with(type, "/officeDocument")) {
        index->workbook = target;
    } else if (text_ends_with(type, "/sharedStrings")) {
        book->strings_part = target;
    } else if (text_ends_with(type, "/styles")) {
        book->styles_part = target;
    } else if (text_ends_with(type, "/worksheet")) {
        struct sheet_link link = {arena_string(&book->arena, xml_attribute(attributes, "Id")),
                                  target};
        index->links = arena_extend(&book->arena, index->links, index->link_count, sizeof link);
        if ((is_made &= index->links && link.id))
            index->links[index->link_count++] = link;
    }
    check_room(index, is_made);
}

static int by_id(const void *a, const void *b)
{
    return strcmp(((const struct sheet_link *)a)->id, ((const struct sheet_link *)b)->id);
}

/* No program lets a sheet's name have a slash, and a dot at its start would hide it. */
static void add_sheet(struct book_index *index, const char **attributes)
{
    struct book *book = index->book;
    const struct sheet_link wanted = {.id = xml_attribute(attributes, "id")};
    const struct sheet_link *link =
        index->links ? bsearch(&wanted, index->links, index->link_count, sizeof wanted, by_id)
                     : NULL;
    if (!link)
        return;
    char *name = arena_string(&book->arena, xml_attribute(attributes, "name"));
    book->sheets =
        arena_extend(&book->arena, book->sheets, book->sheet_count, sizeof *book->sheets);
    for (char *at = name; at && *at; at++)
        *at = *at == '/' || (at == name && *at == '.') ? '_' : *at;
    const char *state = xml_attribute(attributes, "state");
    if (name && book->sheets)
        book->sheets[book->sheet_count++] =
            (struct book_sheet){name, link->target, *state && strcmp(state, "visible") != 0};
    check_room(index, name && book->sheets);
}

static void take_sheet(struct xml_parser *parser, const char *name, const char **attributes)
{
    const char *from_1904 = xml_attribute(attributes, "date1904");
    if (strcmp(xml_local_name(name), "workbookPr") == 0 && parser->depth == 1)
        index_of(parser)->book->counts_from_1904 = *from_1904 == '1' || *from_1904 == 't';
    else if (strcmp(xml_local_name(name), "sheet") == 0)
        add_sheet(index_of(parser), attributes);
}

static void pass(struct xml_parser *parser, const char *name)
{
    (void)parser, (void)name;
}

static int read_index(struct book_index *index, const char *part,
                      void (*open)(struct xml_parser *, const char *, const char **),
                      struct error *err)
{
    index->part = (struct book_part){.parser = {.open = open, .close = pass}};
    return part && index->folder ? part_read(&index->part, index->book, part, err)
                                 : fail_memory(err);
}

static int by_name(const void *left, const void *right)
{
    const struct book_sheet *a = *(const struct book_sheet *const *)left,
                            *b = *(const struct book_sheet *const *)right;
    const int order = strcmp(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

static int sort_names(struct book *book, struct error *err)
{
    if (!(book->by_name = ARENA_NEW(&book->arena, const struct book_sheet *, book->sheet_count)))
        return fail_memory(err);
    for (size_t i = 0; i < book->sheet_count; i++)
        if (!book->sheets[i].is_hidden)
            book->by_name[book->shown_count++] = &book->sheets[i];
    qsort(book->by_name, book->shown_count, sizeof(void *), by_name);
    return 0;
}

const struct book_sheet *book_find(const struct book *book, const char *name)
{
    size_t low = 0;
    for (size_t high = book->shown_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(book->by_name[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < book->shown_count && strcmp(book->by_name[low]->name, name) == 0
               ? book->by_name[low]
               : NULL;
}

uint64_t book_size(const struct book *book)
{
    enum { BYTES_FOR_AN_ENTRY = 320 }; /* in libzip */
    return book->arena.size + BYTES_FOR_AN_ENTRY * (uint64_t)zip_get_num_entries(book->zip, 0);
}

int book_open(struct book *book, struct error *err)
{
    struct book_index index = {.book = book, .folder = ""};
    int rc = open_archive(book, err);
    if (rc || (rc = read_index(&index, "_rels/.rels", take_link, err)))
        return rc;
    const char *workbook = index.workbook;
    if (!workbook)
        return fail(err, EIO, "the archive holds no workbook");
    const char *name = basename(workbook);
    index.folder = arena_copy(&book->arena, workbook, (size_t)(name - workbook));
    const char *links =
        arena_printf(&book->arena, "%.*s_rels/%s.rels", (int)(name - workbook), workbook, name);
    if ((rc = read_index(&index, links, take_link, err)))
        return rc;
    if (index.links)
        qsort(index.links, index.link_count, sizeof *index.links, by_id);
    rc = read_index(&index, workbook, take_sheet, err);
    return rc ? rc : sort_names(book, err);
}

void book_close(struct book *book)
{
    if (book->zip)
        zip_discard(book->zip);
    zip_error_fini(&book->zip_error);
    arena_free(&book->arena);
}
