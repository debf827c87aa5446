/* The words for a missing value. */
#include "base/readout.h"

#include <strings.h>

static bool is_among(struct text text, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == text.len && strncasecmp(*words, text.data, text.len) == 0)
            return true;
    return false;
}

enum readout readout_of_word(struct text text)
{
    static const char *const words[] = {"na", "n/a", "nan", "null", "none", NULL};
    static const char *const spreadsheet_errors[] = {
        "#N/A",   "#DIV/0!",   "#VALUE!",       "#REF!",   "#NAME?",    "#NUM!",
        "#NULL!", "#SPILL!",   "#CALC!",        "#FIELD!", "#BLOCKED!", "#CONNECT!",
        "#BUSY!", "#UNKNOWN!", "#GETTING_DATA", "#ERROR!", NULL};
    if (!text.len || text_equal(text, text_of("-")) || text_equal(text, text_of("\\N")))
        return READOUT_MISSING;
    bool is_missing = text.data[0] == '#'
                          ? is_among(text, spreadsheet_errors)
                          : text.len <= 4 && (text.data[0] | 0x20) == 'n' && is_among(text, words);
    return is_missing ? READOUT_MISSING : READOUT_UNREADABLE;
}
