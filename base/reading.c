#include "base/reading.h"

#include "base/cursor.h"

/* As in `USD 5` and `R$5M`, where the currency ends within four bytes. */
static bool has_digits_after_currency(struct cell cell)
{
    for (size_t at = 1; at < cell.len && (at < 4 || !ascii_letter(cell.text[at])); at++)
        if (ascii_digit(cell.text[at]))
            return true;
    return false;
}

/* Most text shows itself at once. What begins with a letter and is something else is a word such as
 * NA, `inf`, a month's name, or a currency. */
static bool is_surely_text(struct cell cell)
{
    static const char starts[] = "jan feb mar apr may jun jul aug sep oct nov dec inf ";
    if (cell.len < 3 || !ascii_letter(cell.text[0]))
        return false;
    char last = cell.text[cell.len - 1];
    if ((cell.text[0] | 0x20) == 'n' &&
        (cell.len <= 4 || !(ascii_letter(last) || ascii_digit(last))))
        return false;
    uint64_t head = word_prefix(cell.text, cell.len < 4 ? cell.len : 4);
    if (((head & 0x80808080) | word_has(head, ' ') | word_has(head, '$') | word_has(head, '.')) &&
        has_digits_after_currency(cell))
        return false;
    const char start[4] = {(char)(cell.text[0] | 0x20), (char)(cell.text[1] | 0x20),
                           (char)(cell.text[2] | 0x20), ' '};
    bool is_known = false;
    for (size_t at = 0; at < sizeof starts - 1; at += 4)
        is_known |= memcmp(start, starts + at, 4) == 0;
    return !is_known;
}

static __attribute__((noinline)) void read_value(struct cell cell, struct reading *reading)
{
    /* Shaped like 2024-01-31, it is no number; that is slow to find out by reading it as one. */
    bool is_iso =
        cell.len >= 10 && ascii_digit(cell.text[0]) && cell.text[4] == '-' && cell.text[7] == '-';
    enum readout readout = is_iso ? READOUT_UNREADABLE : number_read_any(cell, &reading->number);
    enum reading_kind kind = READING_NUMBER;
    if (readout == READOUT_UNREADABLE) {
        if ((readout = moment_read(cell, &reading->moment)) == READOUT_UNREADABLE)
            return;
        kind = readout == READOUT_OK && reading->moment.is_clock ? READING_CLOCK : READING_TIME;
    }
    reading->kind = readout == READOUT_MISSING ? READING_MISSING : kind;
    reading->is_in_doubt = readout == READOUT_IN_DOUBT;
}

void reading_of(struct cell cell, struct reading *reading)
{
    reading->is_in_doubt = false;
    reading->kind = cell_is_null(cell) ? READING_MISSING : READING_TEXT;
    if (!cell_is_null(cell) && !(cell.flags & CELL_TEXT) && !is_surely_text(cell))
        read_value(cell, reading);
}

const char *reading_name(enum reading_kind kind)
{
    static const char *const names[] = {[READING_MISSING] = "missing",
                                        [READING_TEXT] = "text",
                                        [READING_CLOCK] = "a time of day",
                                        [READING_NUMBER] = "a number",
                                        [READING_TIME] = "a date"};
    return names[kind];
}

int mix_check(struct mix mix, struct error *err)
{
    if (clock_forms_clash(mix.clock_forms))
        return fail(err, EINVAL,
                    "some times have seconds, so one like 59:10 may be hours and minutes, or "
                    "minutes and seconds; write them all like 0:59:10");
    return unit_span_check(mix.units, err);
}
