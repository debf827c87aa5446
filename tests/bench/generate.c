/* Writes the benchmark's table to standard output: `generate ROWS STYLE`.
 *
 * The bytes are the same on every machine, and every style has the same rows, but for the notes
 * of those that are untidy. The style
 * `customers` is another table, to join to those on `email`; `wide` is one of 100 columns. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define HEADER "id,item,age,region,amount,date,email,status,note"

static const char *const NAMES[] = {"anvil",   "bracket", "caliper", "dowel", "ferrule", "gasket",
                                    "grommet", "hinge",   "mandrel", "rivet", "sprocket"};
static const char *const REGIONS[] = {"EU", "US", "APAC", "LATAM"};
static const char *const STATES[] = {"open", "paid", "shipped", "late"};
static const char *const NOTES[] = {"repeat order", "by courier", "gift wrapped", "collected"};
static const char *const QUOTED_NOTES[] = {"\"fragile, keep dry\"", "\"marked \"\"urgent\"\"\""};
/* `sales` and `eu` satisfy the first two. */
static const char *const LABELS[] = {"sales", "sales&(eu|audit)", "hr", "sales&audit"};

enum { PATIENTS = 100000 };

/* A linear congruential generator, of which only the high bits are used. */
static unsigned below(uint64_t *state, unsigned bound)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (unsigned)((*state >> 32) * bound >> 32);
}

#define PICK(state, words) (words)[below(state, COUNT_OF(words))]

enum flaw { NO_FLAW, BARE_QUOTE, INNER_QUOTES, SHORT_ROW, BLANK_LINE, BACKSLASHES, OPEN_QUOTE };

struct style {
    const char *name;
    char separator;
    const char *line_end;
    bool quotes_all;
    const char *label_heading; /* or NULL */
    enum flaw flaw;
    unsigned flawed_in_100; /* rows */
};

static const struct style STYLES[] = {
    {"plain", ',', "\n", false, NULL, NO_FLAW, 0},
    {"labels", ',', "\n", false, ",@label", NO_FLAW, 0},
    {"patient-labels", ',', "\n", false, ",@label", NO_FLAW, 0},
    {"cell-labels", ',', "\n", false, ",id@label", NO_FLAW, 0},
    {"semicolons", ';', "\n", false, NULL, NO_FLAW, 0},
    {"tabs", '\t', "\n", false, NULL, NO_FLAW, 0},
    {"crlf", ',', "\r\n", false, NULL, NO_FLAW, 0},
    {"quoted", ',', "\n", true, NULL, NO_FLAW, 0},
    {"bare-quotes", ',', "\n", false, NULL, BARE_QUOTE, 10},
    {"inner-quotes", ',', "\n", false, NULL, INNER_QUOTES, 10},
    {"short-rows", ',', "\n", false, NULL, SHORT_ROW, 10},
    {"blank-lines", ',', "\n", false, NULL, BLANK_LINE, 10},
    {"backslashes", ',', "\n", false, NULL, BACKSLASHES, 10},
    {"unquoted", '\t', "\n", false, NULL, OPEN_QUOTE, 10},
    {"all-bare-quotes", ',', "\n", false, NULL, BARE_QUOTE, 100},
    {"all-short-rows", ',', "\n", false, NULL, SHORT_ROW, 99},
    {"all-blank-lines", ',', "\n", false, NULL, BLANK_LINE, 100},
};

/* `line` is comma-separated, and no cell of it is empty. */
static void print_cells(const char *line, const struct style *style)
{
    for (bool is_last = false; !is_last;) {
        bool is_quoted = *line == '"'; /* at most one cell is */
        int len = (int)(is_quoted ? (size_t)(strrchr(line, '"') + 1 - line) : strcspn(line, ","));
        const char *quote = style->quotes_all && !is_quoted ? "\"" : "";
        printf("%s%.*s%s", quote, len, line, quote);
        is_last = !line[len];
        line += len + 1;
        if (!is_last)
            putchar(style->separator);
    }
}

/* The last cell, with its separator. */
static const char *const FLAWED_NOTES[] = {
    [BARE_QUOTE] = ",12\" ruler",   [INNER_QUOTES] = ",\"a \"big\" box\"",
    [OPEN_QUOTE] = "\t\"see below", [SHORT_ROW] = "",
    [BLANK_LINE] = ",collected\n",  [BACKSLASHES] = ",\"a \\\"big\\\" box\"",
};

/* One draw to a statement, since C leaves the order of arguments open. */
static void print_row(unsigned long id, uint64_t *state, const char *label,
                      const struct style *style)
{
    const char *item = PICK(state, NAMES);
    unsigned age = 18 + below(state, 73);
    const char *region = PICK(state, REGIONS);
    unsigned cents = 1 + below(state, 500000);
    unsigned day = below(state, 5 * 12 * 28);
    unsigned user = below(state, 1000000);
    const char *status = PICK(state, STATES);
    const char *note = below(state, 20) ? PICK(state, NOTES) : PICK(state, QUOTED_NOTES);
    char line[256];
    snprintf(line, sizeof line, "%lu,%s,%u,%s,%u.%02u,%u-%02u-%02u,user%u@example.org,%s,%s%s%s",
             id, item, age, region, cents / 100, cents % 100, 2020 + day / (12 * 28),
             1 + day / 28 % 12, 1 + day % 28, user, status, note, *label ? "," : "", label);
    bool is_flawed = id * 37 % 100 < style->flawed_in_100;
    if (is_flawed)
        line[strlen(line) - strlen(note) - 1] = '\0';
    print_cells(line, style);
    printf("%s%s", is_flawed ? FLAWED_NOTES[style->flaw] : "", style->line_end);
}

static void print_customers(unsigned long rows)
{
    static const char *const TIERS[] = {"bronze", "silver", "gold"};
    uint64_t state = 3;
    puts("email,tier,credit");
    for (unsigned long user = 0; user < rows; user++) {
        const char *tier = PICK(&state, TIERS);
        printf("user%lu@example.org,%s,%u\n", user * 10, tier, below(&state, 10000));
    }
}

static void print_wide(unsigned long rows)
{
    uint64_t state = 4;
    for (unsigned long row = 0; row <= rows; row++) {
        for (unsigned column = 1; column <= 100; column++) {
            if (row == 0)
                printf("c%u", column);
            else if (column % 4)
                printf("%u", below(&state, 10000));
            else
                fputs(PICK(&state, NAMES), stdout);
            putchar(column < 100 ? ',' : '\n');
        }
    }
}

int main(int argc, char **argv)
{
    unsigned long rows = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (rows && (strcmp(argv[2], "customers") == 0 || strcmp(argv[2], "wide") == 0)) {
        (strcmp(argv[2], "wide") == 0 ? print_wide : print_customers)(rows);
        return fflush(stdout) || ferror(stdout);
    }
    const struct style *style = NULL;
    for (size_t i = 0; rows && i < COUNT_OF(STYLES); i++)
        if (strcmp(argv[2], STYLES[i].name) == 0)
            style = &STYLES[i];
    if (!style) {
        fputs("Usage: generate ROWS customers|wide", stderr);
        for (size_t i = 0; i < COUNT_OF(STYLES); i++)
            fprintf(stderr, "|%s", STYLES[i].name);
        fputc('\n', stderr);
        return 2;
    }
    uint64_t cell_state = 1, label_state = 2;
    char header[128];
    snprintf(header, sizeof header, HEADER "%s", style->label_heading ? style->label_heading : "");
    print_cells(header, style);
    fputs(style->line_end, stdout);
    for (unsigned long id = 1; id <= rows; id++) {
        char own[32];
        const char *label = style->label_heading ? PICK(&label_state, LABELS) : "";
        if (strcmp(style->name, "patient-labels") == 0)
            snprintf(own, sizeof own, "p%u|audit", below(&label_state, PATIENTS)), label = own;
        print_row(id, &cell_state, label, style);
    }
    return fflush(stdout) || ferror(stdout);
}
