#include "tests/support/workbook.h"

#include <assert.h>
#include <stdio.h>
#include <zip.h>

#define LINK(id, type, target) "<Relationship Id='" id "' Type='/" type "' Target='" target "'/>"

static void add_part(zip_t *zip, struct arena *arena, const char *name, const char *xml,
                     bool is_packed)
{
    xml = arena_printf(arena, "<root>%s</root>", xml ? xml : "");
    zip_int64_t index = zip_file_add(zip, name, zip_source_buffer(zip, xml, strlen(xml), 0), 0);
    int rc = zip_set_file_compression(zip, (zip_uint64_t)index,
                                      is_packed ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 6 * is_packed);
    assert(rc == 0);
}

static struct text read_source(zip_source_t *source, struct arena *arena)
{
    zip_stat_t status;
    int rc = zip_source_stat(source, &status) || zip_source_open(source);
    assert(rc == 0);
    char *bytes = arena_alloc(arena, status.size);
    zip_int64_t got = zip_source_read(source, bytes, status.size);
    zip_source_close(source);
    zip_source_free(source);
    return (struct text){bytes, (size_t)got};
}

struct text workbook_make(struct arena *arena, struct workbook_parts parts)
{
    const char *const named[][2] = {
        {"_rels/.rels", LINK("r1", "officeDocument", "xl/b.xml")},
        {"xl/_rels/b.xml.rels",
         LINK("r1", "worksheet", "s.xml") LINK("r2", "sharedStrings", "/xl/t.xml")
             LINK("r3", "styles", "y.xml")},
        {"xl/b.xml", parts.book ? parts.book : "<sheets><sheet name='S' r:id='r1'/></sheets>"},
        {"xl/s.xml", parts.sheet},
        {"xl/t.xml", parts.strings},
        {"xl/y.xml", parts.styles}};
    zip_source_t *source = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *zip = zip_open_from_source(source, ZIP_TRUNCATE, NULL);
    zip_source_keep(source);
    for (size_t i = 0; i < sizeof named / sizeof *named; i++)
        add_part(zip, arena, named[i][0], named[i][1], parts.is_packed);
    int rc = zip_close(zip);
    assert(rc == 0);
    return read_source(source, arena);
}
