#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <wctype.h>

#include "base/util.h"

int text_compare(struct text a, struct text b)
{
    size_t shared = MIN(a.len, b.len);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static bool is_space(uint32_t point)
{
    return point == ' ' || (point >= '\t' && point <= '\r') || point == 0xA0 ||
           (point >= 0x2000 && point <= 0x200B) || point == 0x202F || point == 0x3000 ||
           point == 0xFEFF;
}

static struct text last_point(struct text text)
{
    size_t len = 1;
    while (len < MIN(text.len, 4) && (text.data[text.len - len] & 0xC0) == 0x80)
        len++;
    return (struct text){text.data + text.len - len, len};
}

struct text text_trim(struct text text)
{
    for (struct text rest = text; rest.len && is_space(utf8_next(&rest));)
        text = rest;
    while (text.len) {
        struct text last = last_point(text);
        size_t len = last.len;
        if (!is_space(utf8_next(&last)) || last.len)
            break;
        text.len -= len;
    }
    return text;
}

/* Through upper case first, so that both forms of sigma meet. */
static inline uint32_t next_folded(struct text *text)
{
    if ((uint8_t)*text->data < 0x80) {
        text->len--;
        return unicode_lower((uint8_t)*text->data++);
    }
    return unicode_lower(unicode_upper(utf8_next(text)));
}

bool text_same_name(struct text a, struct text b)
{
    if (text_equal(a, b))
        return true;
    a = text_trim(a);
    b = text_trim(b);
    while (a.len && b.len)
        if (next_folded(&a) != next_folded(&b))
            return false;
    return a.len == b.len;
}

uint64_t text_name_hash(struct text text)
{
    uint64_t hash = 0;
    for (text = text_trim(text); text.len;)
        hash = (hash + next_folded(&text)) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 32;
}

bool text_ends_with(struct text text, const char *ending)
{
    size_t len = strlen(ending);
    return text.len >= len && strncasecmp(text.data + text.len - len, ending, len) == 0;
}

bool text_to_count(struct text text, uint64_t *count)
{
    uint64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = (unsigned)text.data[i] - '0';
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *count = value;
    return text.len > 0;
}

static size_t decode_sequence(const uint8_t *bytes, size_t available, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t len = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || len > available)
        return 0;
    *point = bytes[0] & (0x7F >> len);
    for (size_t i = 1; i < len; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = *point >= 0xD800 && *point <= 0xDFFF;
    return *point < least[len] || *point > 0x10FFFF || surrogate ? 0 : len;
}

uint32_t utf8_next(struct text *text)
{
    const uint8_t *bytes = (const uint8_t *)text->data;
    uint32_t point = bytes[0];
    size_t len = point < 0x80 ? 1 : decode_sequence(bytes, text->len, &point);
    if (len == 0) {
        point = UTF8_STRAY + bytes[0];
        len = 1;
    }
    text->data += len;
    text->len -= len;
    return point;
}

size_t utf8_put(char *out, uint32_t point)
{
    if (point < 0x80 || point >= UTF8_STRAY) {
        out[0] = (char)(point & 0xFF);
        return 1;
    }
    size_t len = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = len - 1; i > 0; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3F));
    out[0] = (char)(0xF00 >> len | point);
    return len;
}

/* Letter case must not depend on the environment, so it comes from a locale of our own. */
static locale_t unicode_locale;

static void open_locale(void)
{
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static bool has_case(uint32_t point)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_locale);
    return unicode_locale && point < UTF8_STRAY;
}

uint32_t unicode_lower(uint32_t point)
{
    if (point < 0x80)
        return point - 'A' < 26 ? point + 32 : point;
    return has_case(point) ? towlower_l(point, unicode_locale) : point;
}

uint32_t unicode_upper(uint32_t point)
{
    if (point < 0x80)
        return point - 'a' < 26 ? point - 32 : point;
    return has_case(point) ? towupper_l(point, unicode_locale) : point;
}

struct shown text_shown(struct text text)
{
    struct shown shown;
    size_t len = 0;
    while (text.len && len < sizeof shown.string - 12) {
        uint32_t point = utf8_next(&text);
        if (point == '\n')
            len += (size_t)snprintf(shown.string + len, 3, "\\n");
        else if (point < ' ' || (point >= 0x7F && point < 0xA0) || point >= UTF8_STRAY)
            len += (size_t)snprintf(shown.string + len, 5, "\\x%02x", point & 0xFF);
        else
            len += utf8_put(shown.string + len, point);
    }
    snprintf(shown.string + len, 4, "%s", text.len ? "..." : "");
    return shown;
}

bool text_percent_decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        if (in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            if (!*out)
                return false;
            in += 3;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return true;
}
