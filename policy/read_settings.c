/* A pattern's `read` settings. A new one is a row in READ_KEYS, a line in read_settings_add(), and
 * a part of the index's name in index/table_cache.c. */
#include <iconv.h>

#include "base/cursor.h"
#include "formats/input.h"
#include "policy/tables.h"

static int read_malformed(const struct yaml_node *node, void *target, struct error *err)
{
    static const char *const WORDS[] = {"skip", "fail", "error", NULL};
    struct table_pattern *pattern = target;
    unsigned choice = 0;
    int code = yaml_choice(node, WORDS, &choice, err);
    pattern->read.skip_malformed = choice == 0;
    pattern->sets_malformed = true;
    return code;
}

static int read_delimiter(const struct yaml_node *node, void *target, struct error *err)
{
    const char *text = node->text;
    char *delimiter = target;
    *delimiter = (char)(strlen(text) == 1 && !strchr("\"\r\n", *text) ? *text : 0);
    if (strcasecmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        *delimiter = '\t';
    else if (strcasecmp(text, "space") == 0)
        *delimiter = ' ';
    else if (strcasecmp(text, "none") == 0)
        *delimiter = NO_DELIMITER;
    return yaml_require(node, *delimiter && text_is_ascii(text_of(text)),
                        "tab, space, none, or one ASCII character that is no quote or line end",
                        err);
}

static int read_quote(const struct yaml_node *node, void *target, struct error *err)
{
    const char *text = node->text;
    bool is_none = strcasecmp(text, "none") == 0;
    bool is_sign = strlen(text) == 1 && *text > ' ' && *text <= '~' && !ascii_letter(*text) &&
                   !ascii_digit(*text) && !strchr(",;|\\", *text);
    *(char *)target = (char)(is_none ? NO_QUOTE : *text);
    return yaml_require(node, is_none || is_sign, "none, or one sign such as \" or '", err);
}

static int read_escape(const struct yaml_node *node, void *target, struct error *err)
{
    static const char *const WORDS[] = {"double", "backslash", NULL};
    unsigned choice = 0;
    int code = yaml_choice(node, WORDS, &choice, err);
    *(enum escape_setting *)target = choice ? ESCAPE_BACKSLASH : ESCAPE_DOUBLE;
    return code;
}

static int read_comment(const struct yaml_node *node, void *target, struct error *err)
{
    const char *mark = *(const char **)target = strcasecmp(node->text, "none") ? node->text : "";
    bool is_mark = strlen(mark) <= LONGEST_COMMENT_MARK && !strpbrk(mark, "\"\r\n") &&
                   text_is_ascii(text_of(mark));
    return yaml_require(
        node, is_mark, "none, or up to 7 ASCII characters that start a comment line, such as \"#\"",
        err);
}

static int read_lines(const struct yaml_node *node, void *target, struct error *err)
{
    struct line_count *count = target;
    count->is_set = text_to_count(text_of(node->text), &count->lines);
    return yaml_require(node, count->is_set, "a number of lines", err);
}

static int read_years_from(const struct yaml_node *node, void *target, struct error *err)
{
    uint64_t year = 0;
    bool is_year = text_to_count(text_of(node->text), &year) && year >= 1000 && year <= 2999;
    *(uint32_t *)target = (uint32_t)year;
    return yaml_require(node, is_year, "a year from 1000 to 2999", err);
}

static int read_header(const struct yaml_node *node, void *target, struct error *err)
{
    bool is_present;
    int code = yaml_read_bool(node, &is_present, err);
    *(enum header_setting *)target = is_present ? HEADER_PRESENT : HEADER_ABSENT;
    return code;
}

/* To iconv, an empty name is the locale's encoding, and `//IGNORE` drops what it cannot read. */
static bool is_encoding(const char *name)
{
    if (!*name || strchr(name, '/') || strlen(name) >= sizeof(struct coding){0}.encoding)
        return false;
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return false;
    iconv_close(converter);
    return true;
}

/* Names that Python and others have taught people, and that iconv lacks. */
static const char *iconv_name(const char *name)
{
    if (strcasecmp(name, "latin-1") == 0)
        return "latin1";
    return strcasecmp(name, "utf-8-sig") == 0 ? "utf-8" : name;
}

static int read_encoding(const struct yaml_node *node, void *target, struct error *err)
{
    const char **name = target;
    int code = yaml_read_text(node, name, err);
    if (code)
        return code;
    *name = iconv_name(*name);
    if (is_encoding(*name))
        return 0;
    return yaml_fail(node, err,
                     "unknown encoding '%s'; use a name from `iconv -l`, such as windows-1252",
                     text_shown(text_of(*name)).string);
}

static int read_decimal(const struct yaml_node *node, void *target, struct error *err)
{
    *(char *)target = *node->text;
    bool is_sign = strcmp(node->text, ".") == 0 || strcmp(node->text, ",") == 0;
    return yaml_require(node, is_sign, "\".\" or \",\"", err);
}

static int read_dates(const struct yaml_node *node, void *target, struct error *err)
{
    static const char *const WORDS[] = {"dmy", "mdy", "ymd", NULL};
    static const enum date_order ORDERS[] = {DATES_DMY, DATES_MDY, DATES_YMD};
    struct table_pattern *pattern = target;
    unsigned choice = 0;
    int code = yaml_choice(node, WORDS, &choice, err);
    pattern->read.dates = ORDERS[choice];
    pattern->sets_dates = true;
    return code;
}

static int read_missing(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_pattern *pattern = target;
    struct read_settings *read = &pattern->read;
    read->missing = yaml_read_items(node, YAML_LIST, yaml_read_text, sizeof *read->missing, err);
    read->missing_count = node->count;
    pattern->sets_missing = true;
    return read->missing ? 0 : err->code;
}

static int read_rows(const struct yaml_node *node, void *target, struct error *err)
{
    *(const char **)target = node->text;
    return yaml_require(node, *node->text == '/' && strlen(node->text) <= LONGEST_PART,
                        "a path such as /data/items, of 200 bytes at most", err);
}

static const struct yaml_key READ_KEYS[] = {
    {"delimiter", read_delimiter, offsetof(struct table_pattern, read.delimiter), false},
    {"quote", read_quote, offsetof(struct table_pattern, read.quote), false},
    {"escape", read_escape, offsetof(struct table_pattern, read.escape), false},
    {"comment", read_comment, offsetof(struct table_pattern, read.comment), false},
    {"skip", read_lines, offsetof(struct table_pattern, read.skip), false},
    {"skip_after", read_lines, offsetof(struct table_pattern, read.skip_after), false},
    {"footer", read_lines, offsetof(struct table_pattern, read.footer), false},
    {"years_from", read_years_from, offsetof(struct table_pattern, read.years_from), false},
    {"header", read_header, offsetof(struct table_pattern, read.header), false},
    {"encoding", read_encoding, offsetof(struct table_pattern, read.encoding), false},
    {"decimal", read_decimal, offsetof(struct table_pattern, read.decimal), false},
    {"rows", read_rows, offsetof(struct table_pattern, read.rows), false},
    {"dates", read_dates, 0, false},
    {"missing", read_missing, 0, false},
    {"malformed", read_malformed, 0, false},
    {0},
};

int read_settings_read(const struct yaml_node *node, void *target, struct error *err)
{
    return yaml_read_keys(node, READ_KEYS, target, err);
}

void read_settings_add(struct read_settings *read, const struct table_pattern *pattern)
{
    const struct read_settings *later = &pattern->read;
    if (later->delimiter)
        read->delimiter = later->delimiter;
    if (later->quote)
        read->quote = later->quote;
    if (later->escape)
        read->escape = later->escape;
    if (later->comment)
        read->comment = later->comment;
    if (later->skip.is_set)
        read->skip = later->skip;
    if (later->skip_after.is_set)
        read->skip_after = later->skip_after;
    if (later->footer.is_set)
        read->footer = later->footer;
    if (later->years_from)
        read->years_from = later->years_from;
    if (later->header != HEADER_DETECTED)
        read->header = later->header;
    if (later->encoding)
        read->encoding = later->encoding;
    if (later->rows)
        read->rows = later->rows;
    if (later->decimal)
        read->decimal = later->decimal;
    if (pattern->sets_dates)
        read->dates = later->dates;
    if (pattern->sets_missing) {
        read->missing = later->missing;
        read->missing_count = later->missing_count;
    }
    if (pattern->sets_malformed)
        read->skip_malformed = later->skip_malformed;
}
