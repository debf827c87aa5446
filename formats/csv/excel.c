/* `format=excel`: CSV with CRLF, in which no cell can run as a formula. */
#include "base/number.h"
#include "base/quoting.h"
#include "formats/writers.h"

static bool starts_formula(uint32_t point)
{
    const uint32_t to_full_width = 0xFF01 - '!'; /* East Asian spreadsheets run those too */
    point -= point > to_full_width && point < to_full_width + 0x7F ? to_full_width : 0;
    return point == '=' || point == '+' || point == '-' || point == '@';
}

/* To a spreadsheet, `-R$5` is a reference and `-inf` a name. */
static bool is_plain_number(struct cell cell)
{
    struct number number;
    cell.flags &= CELL_DECIMAL_COMMA | CELL_FAULT;
    return number_read(cell, &number) == READOUT_OK && !number.unit &&
           !number_is_infinite(&number) && !text_ends_with(text_trim(cell_text(cell)), "-");
}

static bool is_formula(struct cell cell)
{
    struct text text = text_trim(cell_text(cell));
    if (cell.len && (cell.text[0] == '\t' || cell.text[0] == '\r'))
        return true;
    return text.len && starts_formula(utf8_next(&text)) && !is_plain_number(cell);
}

/* A spreadsheet that is set to another separator, or ignores quotes, starts a cell after these. */
static bool may_end_cell(char byte)
{
    return byte == ';' || byte == '\t' || byte == '\n' || byte == '\r';
}

/* Whether the rest of a cell from `at` would start with a formula, if it were split there. The
 * doubled quotes at the start of such a part would be read as nothing. */
static bool has_formula_at(struct cell cell, uint32_t at)
{
    while (at < cell.len && (cell.text[at] == '"' || cell.text[at] == ' '))
        at++;
    uint32_t end = at;
    while (end < cell.len && !may_end_cell(cell.text[end]))
        end++;
    return is_formula((struct cell){cell.text + at, end - at, cell.flags});
}

static void add_cell(struct buf *output, struct cell cell, bool is_alone)
{
    bool is_quoted = cell_needs_quotes(cell, ',') || (is_alone && cell.len == 0);
    char *out = buf_reserve(output, 2 * (size_t)cell.len + sizeof "\"'\"");
    if (!out)
        return;
    if (is_quoted)
        *out++ = '"';
    if (is_formula(cell))
        *out++ = '\'';
    for (uint32_t at = 0; at < cell.len; at++) {
        *out = out[1] = cell.text[at];
        out += 1 + (cell.text[at] == '"');
        if (may_end_cell(cell.text[at]) && has_formula_at(cell, at + 1))
            *out++ = '\'';
    }
    if (is_quoted)
        *out++ = '"';
    output->len = (size_t)(out - output->data);
}

int excel_write(const struct rows *rows, struct buf *output, struct error *err)
{
    for (uint32_t i = 0; i < rows->count; i++) {
        for (uint32_t c = 0; c < rows->width; c++) {
            add_cell(output, rows->columns[c]->cells[rows->numbers[i]], rows->width == 1);
            buf_add_string(output, c + 1 < rows->width ? "," : "\r\n");
        }
    }
    return buf_check(output, err);
}
