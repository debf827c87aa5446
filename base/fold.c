#include "base/fold.h"

#include <utf8proc.h>

#include "base/cursor.h"
#include "base/util.h"

enum {
    FORM = UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE,
    MOST_POINTS = 18, /* that one code point becomes; it has three bytes */
    MOST_ACCENTS = 2 * FOLD_SHORT,
    ZERO_WIDTH_SPACE = 0x200B,
    OGHAM_SPACE = 0x1680,
    LINE_SEPARATOR = 0x2028,
    PARAGRAPH_SEPARATOR = 0x2029,
    BRAILLE_BLANK = 0x2800,
    DOTLESS_I = 0x131,
    DOT_ABOVE = 0x307,
};

/* For what cannot be seen although NFKC keeps it: a blank becomes a space, and a control character
 * something that is ignored. */
static int32_t map_unseen(int32_t point, void *unused)
{
    (void)unused;
    if (point == OGHAM_SPACE || point == LINE_SEPARATOR || point == PARAGRAPH_SEPARATOR ||
        point == BRAILLE_BLANK)
        return ' ';
    bool is_control = point < ' ' ? point < '\t' || point > '\r' : point >= 0x7F && point < 0xA0;
    return is_control ? ZERO_WIDTH_SPACE : point;
}

/* Folded case takes at least as many code points as the form alone. */
static size_t count_points(struct text text)
{
    size_t count = 0, accents = 0;
    while (text.len) {
        int32_t parts[MOST_POINTS], point = map_unseen((int32_t)utf8_next(&text), NULL);
        ptrdiff_t len =
            utf8proc_decompose_char(point, parts, MOST_POINTS, FORM | UTF8PROC_CASEFOLD, NULL);
        count += (size_t)MAX(len, 0);
        /* An iota beneath a letter is an accent until its case is folded. */
        if (len > 0)
            accents = utf8proc_get_property(point)->combining_class ||
                              utf8proc_get_property(parts[0])->combining_class
                          ? accents + 1
                          : 0;
        if (accents > MOST_ACCENTS)
            return SIZE_MAX;
    }
    return count;
}

size_t fold_room(struct text text)
{
    if (text_is_printable(text))
        return text.len;
    size_t points = text.len <= FOLD_SHORT ? MOST_POINTS / 3 * text.len : count_points(text);
    return points == SIZE_MAX ? SIZE_MAX : (points + 1) * sizeof(int32_t);
}

/* Turkish pairs I with ı and İ with i, and a table does not say its language. So all four meet. */
static ptrdiff_t merge_turkish_i(int32_t *points, ptrdiff_t count)
{
    ptrdiff_t kept = 0;
    for (ptrdiff_t i = 0; i < count; i++)
        if (points[i] != DOT_ABOVE || !kept || points[kept - 1] != 'i')
            points[kept++] = points[i] == DOTLESS_I ? 'i' : points[i];
    return kept;
}

static struct text fold_printable(struct text text, enum fold fold, char *room)
{
    for (size_t i = 0; i < text.len; i++) {
        bool lowers = fold == FOLD_CASE && (uint8_t)(text.data[i] - 'A') < 26;
        room[i] = (char)(text.data[i] | lowers << 5);
    }
    return (struct text){room, text.len};
}

struct text fold_text(struct text text, enum fold fold, void *room)
{
    if (text_is_printable(text))
        return fold_printable(text, fold, room);
    ptrdiff_t most = (ptrdiff_t)(fold_room(text) / sizeof(int32_t)) - 1;
    ptrdiff_t count = utf8proc_decompose_custom(
        (const uint8_t *)text.data, (ptrdiff_t)text.len, room, most,
        fold == FOLD_CASE ? FORM | UTF8PROC_CASEFOLD : FORM, map_unseen, NULL);
    if (count < 0 || count > most)
        return text;
    if (fold == FOLD_CASE)
        count = merge_turkish_i(room, count);
    return (struct text){room, (size_t)utf8proc_reencode(room, count, (utf8proc_option_t)FORM)};
}

uint32_t fold_initial(struct text text)
{
    int32_t parts[MOST_POINTS], point = text.len ? (int32_t)utf8_next(&text) : 0;
    if (point < 0x80)
        return ascii_letter((char)point) || ascii_digit((char)point) ? (uint32_t)point | 0x20 : 0;
    if (utf8proc_decompose_char(point, parts, MOST_POINTS, FORM | UTF8PROC_CASEFOLD, NULL) < 1)
        return 0;
    utf8proc_category_t category = utf8proc_category(parts[0]);
    bool is_letter = category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LO;
    return !is_letter ? 0 : parts[0] == DOTLESS_I ? 'i' : (uint32_t)parts[0];
}

static bool take_quotes(struct text *text)
{
    static const char *const PAIRS[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"},
                                           {"„", "“"},   {"„", "”"}, {"«", "»"}, {"»", "«"}};
    for (size_t i = 0; text->len && i < COUNT_OF(PAIRS); i++) {
        if (*text->data != *PAIRS[i][0])
            continue;
        size_t open = strlen(PAIRS[i][0]), both = open + strlen(PAIRS[i][1]);
        if (text->len >= both && !memcmp(text->data, PAIRS[i][0], open) &&
            text_ends_with(*text, PAIRS[i][1])) {
            *text = (struct text){text->data + open, text->len - both};
            return true;
        }
    }
    return false;
}

struct text text_unwrap(struct text text)
{
    do
        text = text_trim(text);
    while (take_quotes(&text));
    return text;
}
