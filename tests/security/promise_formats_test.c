/* The promise, for every format in and out. Two versions of a table differ only in what is hidden,
 * and must give the same bytes, notes and messages. */
#include <stdlib.h>

#include "base/util.h"
#include "tests/support/fixture.h"
#include "tests/support/workbook.h"

TestSuite(promise_formats, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001, COLUMNS = 8, MOST_KEYS = COLUMNS + 2 };
enum format { CSV, PARQUET, SHEET, JSONL, JSON, XML, FORMATS };

static const char *const FILES[] = {"t.csv", "t.parquet", "t.xlsx", "t.jsonl", "t.json", "t.xml"};
static const char *const TABLES[] = {"t.csv",   "t.parquet",  "t.xlsx/S.csv",
                                     "t.jsonl", "t.json.csv", "t.xml.csv"};
static const char *const NAMES[] = {"id",   "kind", "pay",       "day",
                                    "note", "ssn",  "pay@label", "@label"};

/* `kind` hides a row by a rule, and `ssn` is hidden throughout. */
static const char RULES[] =
    "{public: '*', columns: {ssn: {label: hr}}, rules: [{where: \"kind = 'x'\", label: hr}]}";

struct row {
    const char *keys[MOST_KEYS], *values[MOST_KEYS];
    size_t count;
};

#define ANY(seed, list) (list)[(size_t)rand_r(seed) % COUNT_OF(list)]

/* Any of these would change a type, a size or a range, if it were seen. */
static const char *secret(unsigned *seed)
{
    static const char *const SECRETS[] = {
        "",    "007",  "-99999999999", "0.00001",
        "1e9", "true", "1900-01-01",   "zzzzzzzzzzzzzzzzzzzzzzzz"};
    return ANY(seed, SECRETS);
}

static struct row shown_row(size_t id, unsigned *seed, unsigned *hidden)
{
    static const char *const KINDS[] = {"a", "b", ""}, *const NOTES[] = {"", "", "NA",
                                                                         "a longer note than most"};
    const bool hides_pay = rand_r(seed) % 4 == 0;
    const int pay = rand_r(seed) % 9000;
    struct row row = {.count = COLUMNS};
    memcpy(row.keys, NAMES, sizeof NAMES);
    row.values[0] = fixture_text("%zu", id);
    row.values[1] = ANY(seed, KINDS);
    row.values[2] = hides_pay ? secret(hidden) : fixture_text("%d.5", pay);
    row.values[3] = fixture_text("2024-01-%02d", 1 + pay % 28);
    row.values[4] = ANY(seed, NOTES);
    row.values[5] = secret(hidden);
    row.values[6] = hides_pay ? "hr" : "";
    row.values[7] = "";
    return row;
}

/* Where rows name their keys, it has them in another order, and some of its own. */
static struct row hidden_row(enum format format, unsigned *hidden)
{
    static const char *const OWN[][2] = {{"Note", "extra"}, {"a.b", "ID"}, {"own", "pay.x"}};
    const bool by_rule = format == XML || rand_r(hidden) % 2;
    const size_t own = (size_t)rand_r(hidden) % COUNT_OF(OWN);
    struct row row = {.count = format >= JSONL ? MOST_KEYS : COLUMNS};
    for (size_t i = 0; i < row.count; i++) {
        const size_t at = format >= JSONL ? row.count - 1 - i : i;
        row.keys[at] = i < COLUMNS ? NAMES[i] : OWN[own][i - COLUMNS];
        row.values[at] = i == 1 && by_rule    ? "x"
                         : i == 7 && !by_rule ? "hr"
                         : i == 6 || i == 7   ? ""
                                              : secret(hidden);
    }
    return row;
}

static void add_row(struct buf *out, enum format format, const struct row *row)
{
    static const char *const STARTS[] = {"", "", "<row>", "{", ",{", "<e>"};
    static const char *const ENDS[] = {"\n", "\n", "</row>", "}\n", "}", "</e>"};
    buf_add_string(out, STARTS[format]);
    for (size_t i = 0, added = 0; i < row->count; i++) {
        const char *key = row->keys[i], *value = row->values[i];
        if (format <= PARQUET)
            buf_printf(out, "%s%s", i ? "," : "", value);
        else if (format == SHEET)
            buf_printf(out, "<c t='str'><v>%s</v></c>", value);
        else if (format == XML && *value && !strchr(key, '@'))
            buf_printf(out, "<%s>%s</%s>", key, value, key);
        else if (format != XML && *value)
            buf_printf(out, strchr(value, '.') ? "%s\"%s\":%s" : "%s\"%s\":\"%s\"",
                       added++ ? "," : "", key, value);
    }
    buf_add_string(out, ENDS[format]);
}

/* Label columns pass through a view under other names. A source's type is no secret, so the columns
 * that hidden cells could retype are text. */
static void put_parquet(const char *csv)
{
    fixture_put("raw.csv", csv);
    struct text bytes = fixture_save(
        ANN,
        "raw.csv?let=id=text(id)&let=kind=text(kind)&let=pay=text(pay)&let=day=text(day)"
        "&let=note=text(note)&let=ssn=text(ssn)&format=parquet",
        "t.parquet");
    for (char *at; (at = memmem(bytes.data, bytes.len, "_label", strlen("_label")));)
        *at = '@';
    fixture_put_bytes("t.parquet", bytes);
}

static void put_rows(enum format format, const char *rows)
{
    if (format == PARQUET)
        put_parquet(rows);
    else if (format == SHEET)
        fixture_put_bytes(FILES[format],
                          workbook_make(&fixture.arena, (struct workbook_parts){.sheet = rows}));
    else
        fixture_put(FILES[format], fixture_text(format == JSON  ? "[{}%s]"
                                                : format == XML ? "<r>%s</r>"
                                                                : "%s",
                                                rows));
}

/* Version 0 has no hidden row. An XML name cannot be that of a label column. */
static void put_table(enum format format, unsigned seed, size_t rows, unsigned version)
{
    struct buf out = {0};
    struct row header = {.count = COLUMNS};
    unsigned hidden = seed * 31 + version;
    memcpy(header.values, NAMES, sizeof NAMES);
    header.values[6] = format == PARQUET ? "pay_label" : NAMES[6];
    header.values[7] = format == PARQUET ? "_label" : NAMES[7];
    if (format < JSONL)
        add_row(&out, format, &header);
    for (size_t id = 0; id < rows; id++) {
        for (struct row row; version && rand_r(&hidden) % 3 == 0; add_row(&out, format, &row))
            row = hidden_row(format, &hidden);
        struct row row = shown_row(id, &seed, &hidden);
        row.values[2] = format == XML && *row.values[6] ? "" : row.values[2];
        add_row(&out, format, &row);
    }
    put_rows(format, buf_string(&out));
    buf_free(&out);
}

static void set_policy(enum format format)
{
    fixture_policy(fixture_text("tables: {raw.csv: {}, %s: %s}", FILES[format], RULES));
}

static void expect_same(struct answer got, struct answer wanted, const char *context)
{
    expect_bytes(got.message, wanted.message, context);
    expect_bytes(got.notes, wanted.notes, context);
    expect_bytes(got.bytes, wanted.bytes, context);
    cr_assert(got.code == wanted.code && got.size == wanted.size &&
                  !memcmp(got.bytes, wanted.bytes, got.size),
              "%s", context);
}

/* The first few are for large tables too. */
static const char *const ENDINGS[] = {
    ".parquet",
    "",
    "?where=id>2&cols=pay,day&format=parquet",
    "?format=csv",
    "?format=jsonl",
    "?format=xlsx",
    "?format=excel",
    "?labels",
    "?explain",
    "?labels&format=parquet",
    "?part=2of3",
    "?cols=extr",
    "?cols=9",
    "?where=note>1",
    "?where=pay=deu",
    "?group=kind&agg=sum(pay),count(note),max(day)&format=parquet",
    "?sort=-pay&format=xlsx"};

static void try_table(enum format format, unsigned seed, size_t rows, size_t endings)
{
    struct answer first[COUNT_OF(ENDINGS)];
    for (unsigned version = 0; version < 3; version++) {
        put_table(format, seed, rows, version);
        if (version == 2)
            fixture_index(TABLES[format]);
        for (size_t i = 0; i < endings; i++) {
            const char *path = fixture_text("%s%s", TABLES[format], ENDINGS[i]);
            const struct answer answer = fixture_read(ANN, path);
            first[i] = version ? first[i] : answer;
            expect_same(answer, first[i],
                        fixture_text("seed %u, version %u, %s", seed, version, path));
        }
    }
    cr_assert(!first[0].code && first[0].size > rows * 8, "%s: %s", TABLES[format],
              first[0].message);
    arena_reset(&fixture.arena);
}

Test(promise_formats, holds_for_small_tables)
{
    for (enum format format = 0; format < FORMATS; format++) {
        set_policy(format);
        for (unsigned seed = 1; seed <= 4; seed++)
            try_table(format, seed, seed * seed * 2, COUNT_OF(ENDINGS));
    }
}

/* Large enough for the index to keep columns and profiles. */
Test(promise_formats, holds_for_blocks_of_text_with_and_without_the_index)
{
    set_policy(CSV);
    try_table(CSV, 5, 80000, 3);
    cr_expect_eq(fixture_read(ANN, "t.csv?cols=id&format=parquet").scanned, 0);
    set_policy(JSONL);
    try_table(JSONL, 6, 40000, 3);
    cr_expect_gt(fixture_read(ANN, "t.jsonl?cols=id&format=parquet").column_bytes, 0);
}

Test(promise_formats, holds_for_blocks_that_are_converted)
{
    static const enum format converted[] = {PARQUET, SHEET, JSON, XML};
    for (size_t i = 0; i < COUNT_OF(converted); i++) {
        set_policy(converted[i]);
        try_table(converted[i], 7, 8000, 2);
    }
}

/* The lines have `'` for a quote. */
static void put_lines(const char *lines)
{
    char *copy = arena_string(&fixture.arena, lines);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    fixture_put("d/k=1/t.jsonl", copy);
}

static void expect_alike(const char *one, const char *other)
{
    static const char *const paths[] = {"d/k=1/t.jsonl?format=csv",
                                        "d/k=1/t.jsonl",
                                        "d/k=1/t.jsonl?labels",
                                        "d/k=1/t.jsonl?cols=z",
                                        "d/k=1/t.jsonl?explain",
                                        "d/k=1/t.jsonl.parquet",
                                        "d/k=1/t.jsonl?agg=count()",
                                        "d/k=1?format=csv",
                                        "d.parquet",
                                        "d?where=k=1",
                                        "d?where=k=2",
                                        "d?where=k=3",
                                        "d?explain"};
    struct answer first[COUNT_OF(paths)];
    put_lines(one);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        first[i] = fixture_read(ANN, paths[i]);
    put_lines(other);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        expect_same(fixture_read(ANN, paths[i]), first[i],
                    fixture_text("%s of %s", paths[i], other));
}

#define MASKED "{public: '*', columns: {p: {label: s, mask: \"'1'\"}}}"

/* Each case has the policy's entry, and two versions of the lines. */
Test(promise_formats, no_key_tells_of_what_is_hidden)
{
    static const char *const cases[][3] = {
        {"{}", "{'a':1}\n", "{'z':1,'@label':'s'}\n{'a':1}\n"},
        {"{}", "{'b':null}\n{'a':1}\n", "{'b':null}\n{'a':1}\n{'a':2,'@label':'s'}\n"},
        {"{}", "{'b':null,'a':1}\n{'b':2}\n", "{'b':null,'a':1}\n{'b':2}\n{'a':2,'@label':'s'}\n"},
        {"{}", "{'a':1}\n", "{'A':1,'a_2':1,'':1,'@label':'s'}\n{'a':1}\n"},
        {"{}", "{'a':1,'':2}\n", "{'y':1,'z':1,'@label':'s'}\n{'a':1,'':2}\n"},
        {"{}", "{'a':1,'x@label':'s','x':5}\n", "{'a':1,'x@label':'s','x':{'y':5}}\n"},
        {"{}", "", "{'a':1,'@label':'s'}\n"},
        {"{}", "{'a':1,'@label':'s'}\n", "{'b':1,'c':2,'@label':'s'}\n"},
        {MASKED, "{'a':1,'p':12}\n", "{'a':1,'p':'13'}\n"},
        {MASKED, "{'a':1,'p':{'q':12}}\n", "{'a':1,'p':{'q':[13]}}\n"},
        {MASKED, "{'a':1,'p':{'q':12}}\n", "{'a':1,'p':{'r':12}}\n"},
        {"{public: '*', columns: {p: {label: s, hide_name: true}}}", "{'a':1}\n",
         "{'p':{'q':5},'a':1}\n"},
        {"{rules: [{where: a = 1, label: s, columns: [p]}]}", "{'a':1,'p':5}\n",
         "{'p':{'q':5},'a':1}\n"},
        {"{public: [a, 'x*']}", "{'a':1}\n", "{'x1':1,'@label':'s'}\n{'a':1}\n"},
        {"{public: [a, a_2]}", "{'a':1,'a_2':2}\n", "{'A':1,'@label':'s'}\n{'a':1,'a_2':2}\n"},
        {"{public: [a, 'b*_2']}", "{'a':1,'b':2}\n", "{'B':1,'@label':'s'}\n{'a':1,'b':2}\n"},
        {"{public: [a, '?']}", "{'a':1,'b':2}\n", "{'B':1,'@label':'s'}\n{'a':1,'b':2}\n"},
        {"{public: [a]}", "{'a':1}\n", "{'a':1}\n{'z':1,'@label':'s'}\n"},
        {"{public: '*', columns: {p: {label: s}}}", "{'a':1}\n{'b':null,'p':5}\n",
         "{'a':1}\n{'b':null,'p':null}\n"},
        {"{public: '*', columns: {p: {label: s}}}", "{'a':1,'p':5}\n", "{'a':1,'p':{'q':5}}\n"},
        {"{rules: [{where: n > 1, label: s}]}", "{'a':1,'n':0}\n",
         "{'N':2,'z':1}\n{'a':1,'n':0}\n"},
        {"{read: {malformed: skip}}", "{'a':1}\n{'b':1,\n",
         "{'a':1}\n{'b':1,\n{'a':2,'@label':'s'}\n"},
        {"{}", "{'a':1}\n{'b':null}", "{'a':2,'@label':'s'}\n{'a':1}\n{'b':null}"},
        {"{public: [a, x]}", "{'a':1,'x@label':'s'}\n", "{'a':1,'x@label':'s','x':5}\n"},
        {"{}", "{'a':1,'@label':''}\n{'a':\n",
         "{'a':2,'@label':'s'}\n{'a':1,'@label':''}\n{'a':\n"}};
    fixture_put("d/k=2/u.csv", "u\n1\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_policy(fixture_text("tables: {u.csv: {}, t.jsonl: %s}", cases[i][0]));
        expect_alike(cases[i][1], cases[i][2]);
    }
}
