/* One pass over each line, which copies only the values that have escapes or are arrays. The tests
 * compare it with yajl. */
#include "formats/json/lines.h"

#include <stdlib.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/cursor.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/util.h"
#include "formats/converter.h"
#include "formats/exact.h"

enum { LONGEST_KEY = 4096, RECENT_KEYS = 256 };

struct json_value {
    struct text text;
    uint32_t line; /* 1 + the last that had its key */
    bool is_plain; /* it can be a cell as it stands */
};

struct json_parser {
    struct json_block *block;
    struct arena *arena;
    struct error *err;
    const char *at, *end;
    char *room; /* for what is copied of this line */
    struct json_value *values;
    struct buf csv, items, starts;
    size_t value_bytes;
    uint32_t key_count; /* in this line so far */
    /* Most lines have the keys of the line before, in the same order. */
    struct recent_key {
        struct text key;
        uint32_t field;
    } recent[RECENT_KEYS];
    /* And most differ from it only in their values. These are the texts before each value of the
     * last line that was parsed in full, and after its last; if its fields came in their order. */
    struct usual_member {
        struct text before;
        uint32_t field;
    } usual[RECENT_KEYS + 1];
    uint32_t usual_count;
    bool is_in_order;
    char path[LONGEST_KEY + PADDING];
};

static int fail_syntax(struct json_parser *parser, const char *wanted)
{
    const bool has_ended = parser->at >= parser->end || *parser->at == '\n' || *parser->at == '\r';
    return fail(parser->err, EIO, "%s: %s was expected",
                has_ended ? "the JSON is cut short, or an object is not on one line"
                          : "malformed JSON",
                wanted);
}

/* The next byte that is no space, or NUL at the end. */
static inline char peek(struct json_parser *parser)
{
    while (parser->at < parser->end && (*parser->at == ' ' || *parser->at == '\t'))
        parser->at++;
    return (char)(parser->at < parser->end ? *parser->at : 0);
}

static inline bool take(struct json_parser *parser, char wanted)
{
    const bool is_there = peek(parser) == wanted;
    parser->at += is_there;
    return is_there;
}

static bool take_hex(struct text *rest, uint32_t *unit)
{
    char digits[5] = "", *end;
    if (rest->len < 6 || !text_equal(cursor_skip(rest, 2), text_of("\\u")))
        return false;
    memcpy(digits, cursor_skip(rest, 4).data, 4);
    *unit = (uint32_t)strtoul(digits, &end, 16);
    return strspn(digits, "0123456789abcdefABCDEF") == 4;
}

/* Half of a surrogate pair is no letter. False if it is no escape. */
static bool take_escape(struct text *rest, char **out)
{
    static const char WRITTEN[] = "\"\\/bfnrt", MEANT[] = "\"\\/\b\f\n\r\t";
    const char *known = memchr(WRITTEN, cursor_peek(*rest, 1), sizeof WRITTEN - 1);
    uint32_t point, low;
    if (known) {
        cursor_skip(rest, 2);
        *(*out)++ = MEANT[known - WRITTEN];
        return true;
    }
    if (!take_hex(rest, &point))
        return false;
    struct text after = *rest;
    if (point >> 10 == 0xD800 >> 10 && take_hex(&after, &low) && low >> 10 == 0xDC00 >> 10) {
        point = 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF));
        *rest = after;
    }
    *out += utf8_put(*out, point >> 11 == 0xD800 >> 11 ? 0xFFFD : point);
    return true;
}

static __attribute__((noinline)) int take_string_slowly(struct json_parser *parser,
                                                        struct json_value *value)
{
    struct text rest = {parser->at, (size_t)(parser->end - parser->at)};
    char *out = parser->room;
    while (rest.len && *rest.data != '"' && (uint8_t)*rest.data >= ' ') {
        if (*rest.data != '\\')
            *out++ = *cursor_skip(&rest, 1).data;
        else if (!take_escape(&rest, &out))
            return fail(parser->err, EIO, "malformed JSON: a string has an unknown escape");
    }
    parser->at = rest.data;
    if (cursor_peek(rest, 0) != '"')
        return fail_syntax(parser, "a closing quote");
    parser->at++;
    *value = (struct json_value){.text = {parser->room, (size_t)(out - parser->room)}};
    parser->room = out;
    return 0;
}

typedef uint8_t sixteen __attribute__((vector_size(16), aligned(1), may_alias));

/* How many bytes of a comparison's outcome come before its first that is true. */
static inline size_t first_true(sixteen outcome)
{
#ifdef __SSE2__
    return (size_t)__builtin_ctz((unsigned)_mm_movemask_epi8((__m128i)outcome) |
                                 1U << sizeof outcome);
#else
    size_t count = 0;
    while (count < sizeof outcome && !outcome[count])
        count++;
    return count;
#endif
}

/* Up to a quote, a backslash, a comma or a control character. It may pass the end. */
static inline const char *skip_plain(const char *at, const char *end)
{
    for (size_t run = sizeof(sixteen); run == sizeof(sixteen) && at < end; at += run) {
        const sixteen bytes = *(const sixteen *)at;
        run = first_true(
            (sixteen)((bytes == '"') | (bytes == '\\') | (bytes == ',') | (bytes < ' ')));
    }
    return at;
}

/* After its opening quote. */
static inline int take_string(struct json_parser *parser, struct json_value *value)
{
    const char *at = skip_plain(parser->at, parser->end);
    const bool is_plain = *parser->at != ' ' && *at == '"';
    while (at < parser->end && *at == ',')
        at = skip_plain(at + 1, parser->end);
    if (at >= parser->end || *at != '"')
        return take_string_slowly(parser, value);
    *value = (struct json_value){{parser->at, (size_t)(at - parser->at)}, .is_plain = is_plain};
    parser->at = at + 1;
    return 0;
}

static inline bool take_number(struct text *rest)
{
    cursor_skip(rest, cursor_peek(*rest, 0) == '-');
    const struct text whole = cursor_digits(rest);
    if (!whole.len || (whole.len > 1 && *whole.data == '0'))
        return false;
    if (cursor_peek(*rest, 0) == '.' && (cursor_skip(rest, 1), !cursor_digits(rest).len))
        return false;
    if ((cursor_peek(*rest, 0) | 0x20) != 'e')
        return true;
    cursor_skip(rest, 1 + (cursor_peek(*rest, 1) == '+' || cursor_peek(*rest, 1) == '-'));
    return cursor_digits(rest).len;
}

/* A number, or a word. Python writes the last three, although JSON lacks them. */
static int take_literal(struct json_parser *parser, struct text *text)
{
    static const char *const WORDS[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    const struct text all = {parser->at, (size_t)(parser->end - parser->at)};
    struct text rest = all;
    size_t len = take_number(&rest) ? all.len - rest.len : 0;
    for (size_t i = 0; !len && i < COUNT_OF(WORDS); i++)
        if (all.len >= strlen(WORDS[i]) && memcmp(all.data, WORDS[i], strlen(WORDS[i])) == 0)
            len = strlen(WORDS[i]);
    *text = (struct text){all.data, len};
    parser->at += len;
    return len ? 0 : fail_syntax(parser, "a value");
}

static int fail_deep(struct json_parser *parser)
{
    return fail(parser->err, E2BIG, "the JSON is nested more than %d deep", MAX_NESTING);
}

static int copy_string(struct json_parser *parser)
{
    const char *start = parser->at - 1;
    char *out = parser->room;
    int rc = take_string(parser, &(struct json_value){0});
    parser->room = rc ? out : mempcpy(out, start, (size_t)(parser->at - start));
    return rc;
}

/* Copies any value as it is written, less the spaces between its parts. */
static int copy_value(struct json_parser *parser, unsigned depth)
{
    const char opening = peek(parser), closing = opening == '[' ? ']' : '}';
    struct text literal;
    int rc = 0;
    if (take(parser, '"'))
        return copy_string(parser);
    if (opening != '[' && opening != '{') {
        rc = take_literal(parser, &literal);
        parser->room = mempcpy(parser->room, literal.data, literal.len);
        return rc;
    }
    if (depth > MAX_NESTING)
        return fail_deep(parser);
    *parser->room++ = *parser->at++;
    for (bool has_more = peek(parser) != closing; !rc && has_more;) {
        if (opening == '{' &&
            (rc = take(parser, '"') ? copy_string(parser) : fail_syntax(parser, "a key")))
            return rc;
        if (opening == '{' && !take(parser, *parser->room++ = ':'))
            return fail_syntax(parser, "':'");
        if (!(rc = copy_value(parser, depth + 1)) && (has_more = take(parser, ',')))
            *parser->room++ = ',';
    }
    if (!rc && !take(parser, *parser->room++ = closing))
        return fail_syntax(parser, "',' or a closing bracket");
    return rc;
}

static __attribute__((noinline)) int look_up(struct json_parser *parser, struct text key,
                                             struct recent_key *recent)
{
    struct json_block *block = parser->block;
    if (memchr(key.data, '\0', key.len))
        return fail(parser->err, EIO, "a key holds a NUL");
    uint32_t field = json_keys_find(block->keys, key);
    if (field == UINT32_MAX && !block->learns) {
        block->has_new_key = true;
        return fail(parser->err, EIO, "a key is none of the table's columns");
    }
    if (field == UINT32_MAX && json_keys_add(block->learns, key, parser->err))
        return error_code(parser->err->code);
    field = MIN(field, block->keys->count - 1);
    *recent = (struct recent_key){text_of(block->keys->names[field]), field};
    return 0;
}

static inline int add_member(struct json_parser *parser, struct text key, struct json_value value,
                             bool is_string)
{
    struct recent_key *recent = &parser->recent[parser->key_count++ % RECENT_KEYS];
    int rc = recent->key.data && key_matches(recent->key, key) ? 0 : look_up(parser, key, recent);
    if (rc || parser->block->learns)
        return rc;
    value.line = parser->block->lines + 1;
    if (parser->values[recent->field].line == value.line)
        return fail(parser->err, EIO, "an object has the same key twice");
    parser->values[recent->field] = value;
    parser->value_bytes += value.text.len;
    if (parser->block->row_keys)
        buf_add(&parser->items, &(struct row_key){recent->field, !is_string},
                sizeof(struct row_key));
    return 0;
}

/* For a value that began at `start`, and has just been added. */
static inline void note_usual(struct json_parser *parser, const char *start)
{
    const uint32_t number = parser->key_count - 1;
    struct usual_member *member = &parser->usual[number % RECENT_KEYS];
    member->before.len = (size_t)(start - member->before.data);
    member->field = parser->recent[number % RECENT_KEYS].field;
    member[1].before.data = parser->at;
    parser->is_in_order &= number < RECENT_KEYS && (!number || member[-1].field < member->field);
}

static int take_object(struct json_parser *parser, size_t prefix, unsigned depth);

static inline int take_member(struct json_parser *parser, size_t prefix, unsigned depth)
{
    struct json_value name = {.text = {parser->at, 0}}, value = {.is_plain = true};
    int rc = take(parser, '"') ? take_string(parser, &name) : fail_syntax(parser, "a key");
    if (rc || !take(parser, ':'))
        return rc ? rc : fail_syntax(parser, "':'");
    const char first = peek(parser), *start = parser->at;
    struct text key = name.text;
    if (prefix + key.len >= LONGEST_KEY)
        return fail(parser->err, E2BIG, "a key is longer than %d bytes", LONGEST_KEY);
    if (prefix || first == '{') {
        *(char *)mempcpy(parser->path + prefix, key.data, key.len) = '.';
        key = (struct text){parser->path, prefix + key.len};
    }
    if (take(parser, '{'))
        return take_object(parser, key.len + 1, depth + 1);
    if (take(parser, '"')) {
        rc = take_string(parser, &value);
    } else if (first == '[') {
        value = (struct json_value){.text.data = parser->room};
        rc = copy_value(parser, depth + 1);
        value.text.len = (size_t)(parser->room - value.text.data);
    } else {
        rc = take_literal(parser, &value.text);
        value.text.len *= first != 'n';
    }
    if (!rc && !(rc = add_member(parser, key, value, first == '"')))
        note_usual(parser, start);
    return rc;
}

/* After its opening bracket. `prefix` is the length of the path to it, with a dot. */
static int take_object(struct json_parser *parser, size_t prefix, unsigned depth)
{
    int rc = depth > MAX_NESTING ? fail_deep(parser) : 0;
    for (bool has_more = peek(parser) != '}'; !rc && has_more; has_more = take(parser, ','))
        if ((rc = take_member(parser, prefix, depth)))
            break;
    return rc || take(parser, '}') ? rc : fail_syntax(parser, "',' or '}'");
}

static void add_row(struct json_parser *parser)
{
    const uint32_t fields = parser->block->keys->count, line = parser->block->lines + 1;
    struct buf *csv = &parser->csv;
    size_t left = parser->value_bytes + fields;
    char *out = buf_reserve(csv, left);
    for (const struct json_value *value = parser->values; out && value < parser->values + fields;
         value++) {
        if (value->line == line && value->is_plain) {
            out = text_copy_padded(out, value->text);
        } else if (value->line == line) {
            csv->len = (size_t)(out - csv->data);
            converted_add_cell(csv, value->text);
            if (!(out = buf_reserve(csv, left)))
                return;
        }
        *out++ = ',';
    }
    if (out) {
        out[-1] = '\n';
        csv->len = (size_t)(out - csv->data);
    }
}

static int take_line(struct json_parser *parser)
{
    const uint32_t first_item = (uint32_t)(parser->items.len / sizeof(struct row_key));
    parser->usual->before.data = parser->at;
    char first;
    parser->value_bytes = parser->key_count = parser->usual_count = 0;
    parser->is_in_order = !parser->block->row_keys;
    int rc = take(parser, '{') ? take_object(parser, 0, 1) : 0;
    if (!rc && (first = peek(parser)) != '\n' && first != '\r' && parser->at < parser->end)
        rc = fail(parser->err, EIO, "a line is not one JSON object");
    if (rc || !parser->value_bytes) {
        parser->items.len = first_item * sizeof(struct row_key);
        return rc;
    }
    if (parser->block->row_keys)
        buf_add(&parser->starts, &first_item, sizeof first_item);
    add_row(parser);
    if (parser->is_in_order) {
        struct text *rest = &parser->usual[parser->usual_count = parser->key_count].before;
        rest->len = (size_t)(parser->at - rest->data);
    }
    return 0;
}

static inline bool take_text(const char **at, const char *end, struct text text)
{
    const bool is_there =
        text.len <= (size_t)(end - *at) && key_matches((struct text){*at, text.len}, text);
    *at += is_there ? text.len : 0;
    return is_there;
}

static inline size_t count_digits(const char *at)
{
    return first_true((sixteen)((sixteen)(*(const sixteen *)at - '0') > 9));
}

/* The length of a number that has only a few digits and perhaps a point; else 0. */
static inline size_t short_number_at(const char *at)
{
    const size_t whole = count_digits(at);
    const size_t places = at[whole] == '.' ? count_digits(at + whole + 1) : 0;
    const size_t len = whole + (places ? 1 + places : 0);
    return whole && (*at != '0' || whole == 1) && len < sizeof(sixteen) && (at[len] | 0x20) != 'e'
               ? len
               : 0;
}

/* For a value that is not plain, or may not be. Gives the end of its cell, or NULL if the line must
 * be parsed in full. */
static __attribute__((noinline)) char *add_unusual(struct json_parser *parser, char *out,
                                                   size_t room)
{
    struct buf *csv = &parser->csv;
    struct json_value value;
    const char first = *parser->at++;
    struct error *err = parser->err, ignored;
    parser->at -= first != '"';
    parser->err = &ignored;
    const int rc = first == '"' ? take_string(parser, &value) : take_literal(parser, &value.text);
    parser->err = err;
    if (rc || first == 'n' || !value.text.len)
        return rc ? NULL : out;
    csv->len = (size_t)(out - csv->data);
    converted_add_cell(csv, value.text);
    return buf_reserve(csv, room);
}

/* False, with nothing taken, unless the line differs from the usual one only in its values. */
static bool take_usual_line(struct json_parser *parser)
{
    const uint32_t fields = parser->block->keys->count;
    const char *const line = parser->at, *const end = parser->end, *at = line;
    const size_t had = parser->csv.len, room = (size_t)(end - at) + fields;
    const struct usual_member *member = parser->usual, *const last = member + parser->usual_count;
    char *out = buf_reserve(&parser->csv, room);
    uint32_t field = 0;
    for (; out && member < last && take_text(&at, end, member->before); member++) {
        for (; field < member->field; field++)
            *out++ = ',';
        const bool is_string = *at == '"';
        const char *start = at + is_string;
        const char *stop = is_string ? skip_plain(start, end) : start + short_number_at(start);
        if (stop < end && (is_string ? *stop == '"' && *start != ' ' : stop > start)) {
            out = text_copy_padded(out, (struct text){start, (size_t)(stop - start)});
            at = stop + is_string;
        } else {
            parser->at = at;
            out = at < end ? add_unusual(parser, out, room) : NULL;
            at = parser->at;
        }
    }
    const bool is_usual = out && member == last && take_text(&at, end, last->before) &&
                          (at == end || *at == '\n' || *at == '\r') &&
                          out > parser->csv.data + had + field;
    for (; is_usual && field < fields; field++)
        *out++ = field + 1 < fields ? ',' : '\n';
    parser->csv.len = is_usual ? (size_t)(out - parser->csv.data) : had;
    parser->at = is_usual ? at : line;
    return is_usual;
}

static int take_lines(struct json_parser *parser, char *room)
{
    struct json_block *block = parser->block;
    while (parser->at < parser->end) {
        parser->room = room;
        const bool is_usual = parser->usual_count && take_usual_line(parser);
        parser->room = room;
        int rc = is_usual ? 0 : take_line(parser);
        if (rc && (rc != EIO || !block->skips_malformed || block->has_new_key))
            return rc;
        block->skipped += rc != 0;
        while (parser->at < parser->end && *parser->at != '\n' && *parser->at != '\r')
            parser->at++;
        block->lines++;
        if (parser->at == parser->end)
            break;
        parser->at += 1 + (parser->end - parser->at > 1 && memcmp(parser->at, "\r\n", 2) == 0);
    }
    return 0;
}

/* Leaves the bytes to the arena. */
static int hand_over(struct json_parser *parser, struct buf *bytes, int rc)
{
    if (!rc && buf_reserve(bytes, 1))
        return arena_defer(parser->arena, free, bytes->data, parser->err);
    buf_free(bytes);
    return rc ? rc : fail_memory(parser->err);
}

int json_convert(struct json_block *block, struct text lines, struct arena *arena,
                 struct error *err)
{
    struct json_parser parser = {block, arena, err, lines.data, .end = lines.data + lines.len};
    char *room = arena_alloc(arena, lines.len + MAX_NESTING);
    parser.values = ARENA_NEW(arena, struct json_value, block->learns ? 0 : block->keys->count);
    buf_reserve(&parser.csv, block->learns ? 0 : lines.len + block->keys->count);
    int rc = room && parser.values ? take_lines(&parser, room) : fail_memory(err);
    rc = hand_over(&parser, &parser.csv, rc);
    block->csv = (struct text){parser.csv.data, parser.csv.len};
    if (!block->row_keys)
        return rc;
    buf_add(&parser.starts, &(uint32_t){(uint32_t)(parser.items.len / sizeof(struct row_key))},
            sizeof(uint32_t));
    rc = hand_over(&parser, &parser.starts, hand_over(&parser, &parser.items, rc));
    *block->row_keys = (struct row_keys){(void *)parser.items.data, (void *)parser.starts.data};
    return rc;
}
