#include "policy/personal.h"

#include "base/cursor.h"
#include "base/util.h"
#include "base/wildcard.h"
#include "index/label_sources.h"
#include "policy/peek.h"

enum { SAMPLE = 200, LONGEST_NAME = 100 };

/* Each is matched against a heading's letters alone, so `E-Mail` and `date_of_birth` count. */
static bool has_personal_name(const char *heading)
{
    static const char *const NAMES[] = {
        "*email*",     "*phone",      "*phonen*",     "mobile",   "tel",         "*ssn",
        "socialsec*",  "nationalid*", "passport*",    "*birth*",  "dob",         "*address",
        "street",      "*firstname",  "*lastname",    "*surname", "fullname",    "*givenname",
        "*familyname", "patientname", "customername", "*iban",    "creditcard*", "cardnumber",
        "*salary",     "diagnos*",    "religion",     "ethnic*",  "password*",   "taxid"};
    char letters[LONGEST_NAME];
    size_t len = 0;
    for (; *heading && len < sizeof letters; heading++)
        if (ascii_letter(*heading))
            letters[len++] = *heading;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (wildcard_matches(text_of(NAMES[i]), (struct text){letters, len}))
            return true;
    return false;
}

static bool is_like(const char *pattern, struct text text)
{
    return wildcard_matches(text_of(pattern), text);
}

/* 0 if it has anything but digits and those signs. */
static size_t count_digits(struct text text, const char *signs)
{
    size_t digits = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!ascii_digit(text.data[i]) && !strchr(signs, text.data[i]))
            return 0;
        digits += ascii_digit(text.data[i]);
    }
    return digits;
}

static bool is_email(struct text text)
{
    return !memchr(text.data, ' ', text.len) && is_like("?*@?*.[a-z][a-z]*", text);
}

static bool is_social_security_number(struct text text)
{
    return count_digits(text, "-") == 9 && is_like("*-[0-9][0-9]-[0-9][0-9][0-9][0-9]", text);
}

static bool is_phone_number(struct text text)
{
    const size_t digits = count_digits(text, "+()-. ");
    return digits >= 10 && digits <= 15 &&
           (is_like("+*", text) || is_like("(?[0-9]?)*-[0-9]*", text) ||
            is_like("???[-. ]???[-. ]????", text));
}

static bool is_card_number(struct text text)
{
    const size_t digits = count_digits(text, "- ");
    unsigned sum = 0, place = 0;
    for (size_t i = text.len; digits && i--;)
        if (ascii_digit(text.data[i]))
            sum += (unsigned)(place++ % 2 ? "0246813579"[text.data[i] - '0'] : text.data[i]) - '0';
    return digits >= 15 && digits <= 16 && sum % 10 == 0 && is_like("[2-6]*", text);
}

static bool is_iban(struct text text)
{
    unsigned rest = 0;
    if (text.len < 15 || text.len > 42 || !is_like("[a-z][a-z][0-9][0-9]*", text))
        return false;
    for (size_t i = 0; i < text.len; i++) {
        const char sign = text.data[(i + 4) % text.len];
        if (ascii_digit(sign))
            rest = (rest * 10 + (unsigned)(sign - '0')) % 97;
        else if (ascii_letter(sign))
            rest = (rest * 100 + (unsigned)((sign | 0x20) - 'a' + 10)) % 97;
    }
    return rest == 1;
}

static bool is_ip_address(struct text text)
{
    const size_t digits = count_digits(text, ".");
    return digits > 5 && digits <= 12 && text.len == digits + 3 && is_like("?*.?*.?*.?*", text);
}

/* What most of the cells that are not empty look like, or NULL. */
static const char *personal_content(const struct cell *cells, uint32_t count)
{
    static const struct {
        bool (*test)(struct text text);
        const char *words;
    } KINDS[] = {
        {is_email, "email addresses"},      {is_social_security_number, "social security numbers"},
        {is_phone_number, "phone numbers"}, {is_card_number, "card numbers"},
        {is_iban, "bank account numbers"},  {is_ip_address, "IP addresses"}};
    for (size_t k = 0; k < COUNT_OF(KINDS); k++) {
        uint32_t values = 0, alike = 0;
        for (uint32_t row = 0; row < count; row++) {
            const struct text text = text_trim(cell_text(cells[row]));
            values += text.len > 0;
            alike += text.len <= LONGEST_NAME && KINDS[k].test(text);
        }
        if (2 * alike > values)
            return KINDS[k].words;
    }
    return NULL;
}

static bool guards_whole_table(const struct table_spec *spec)
{
    for (size_t i = 0; i < spec->label_count; i++)
        if (strcmp(spec->labels[i], UNREVIEWED) != 0)
            return true;
    return spec->purposes_count;
}

static void advise(const char *path, const struct label_sources *sources, const struct grid *grid,
                   struct buf *report)
{
    const uint32_t count = MIN(grid->rows, SAMPLE);
    uint32_t rows[SAMPLE];
    struct cell cells[SAMPLE];
    for (uint32_t row = 0; row < count; row++)
        rows[row] = row;
    for (uint32_t c = 0; c < sources->columns.count; c++) {
        const struct field *column = &sources->columns.fields[c];
        const struct field_labels *labels = &sources->fields[column->slot];
        if (labels->is_unlisted || labels->rule_count || labels->source_count)
            continue;
        if (count)
            grid_cells(grid, column->slot, rows, count, 0, cells);
        const char *content = personal_content(cells, count);
        if (content || has_personal_name(column->name))
            buf_printf(report, "%s: advice: column '%s' has no label, and %s%s\n", path,
                       text_shown(text_of(column->name)).string,
                       content ? "seems to hold " : "its name looks personal",
                       content ? content : "");
    }
}

void personal_advise(const struct reader *reader, const struct table_entry *table,
                     struct buf *report)
{
    struct arena arena = {0};
    struct layout layout;
    struct grid grid;
    struct label_sources sources;
    struct error told; /* by the check itself */
    if (!guards_whole_table(&table->spec) &&
        !peek_rows(reader, table, &arena, &layout, &grid, &told) &&
        !label_sources_bind(&sources, &arena, layout_headings(&layout), &table->spec, &told))
        advise(table->path, &sources, &grid, report);
    arena_free(&arena);
}
