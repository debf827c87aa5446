#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>

#include "base/util.h"

enum { LONGEST = 64 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(struct text a, struct text b)
{
    uint8_t cost[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 0; i <= a.len; i++) {
        for (size_t j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]));
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a.len][b.len];
}

struct suggestion suggestion_for(struct text typed)
{
    return (struct suggestion){.typed = typed, .distance = MIN(typed.len / 3, 2) + 2};
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
    struct text word = text_of(known);
    const size_t longer = MAX(word.len, suggestion->typed.len);
    if (longer > LONGEST || longer - MIN(word.len, suggestion->typed.len) >= suggestion->distance)
        return;
    size_t distance = edit_distance(suggestion->typed, word);
    /* Two changes make any short word of another. */
    if (distance < suggestion->distance && distance < longer && distance <= MAX(longer / 3, 1)) {
        suggestion->distance = distance;
        snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%s'?",
                 text_shown(word).string);
    }
}

void suggestion_offer_function(struct suggestion *suggestion, const char *known)
{
    if (suggestion->typed.len && same_letter(suggestion->typed.data[0], known[0]))
        suggestion_offer(suggestion, known);
}

void suggestion_translate(struct suggestion *suggestion, const struct synonym *synonyms,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!text_same_name(suggestion->typed, text_of(synonyms[i].theirs)))
            continue;
        suggestion->distance = 0;
        suggestion->hint[0] = '\0';
        if (synonyms[i].ours)
            snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%s'?",
                     synonyms[i].ours);
    }
}
