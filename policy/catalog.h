/* What is served from DATA, and to whom.
 *
 * Paths are served names relative to DATA, with no leading slash; the top folder is "". Nothing
 * outside DATA is ever reached, and only the top of a file is read. Results live in `arena`, and
 * may point into the reader's policy. */
#pragma once

#include "formats/spec.h"
#include "formats/stamp.h"
#include "policy/glob_index.h"
#include "policy/site.h"

/* An upload's file, which has no name yet. */
struct staged {
    int fd;
    struct table *table; /* its index; NULL for a raw object */
};

/* What a view's version covers of the consents that a table is read under. */
struct consent_version {
    enum { CONSENTS_UNUSED, CONSENTS_UNREAD, CONSENTS_KNOWN } state;
    struct stamp stamp;
    uint32_t last_lapse;
};

struct table_entry {
    const char *path;
    const char *file;   /* the source, relative to DATA, with any link followed; may be packed */
    const char **names; /* all that it was reached by: links, then its own, packed and not */
    size_t name_count;
    bool is_raw; /* no table: it is served as bytes */
    struct stamp stamp;
    struct consent_version consents; /* for whoever reads it by consent to set */
    struct table_spec spec;          /* the settings of all its names */
    struct digest settings;      /* differs if `spec` does, as when a link is pointed elsewhere */
    const struct staged *staged; /* read in place of `file`; or NULL */
};

struct folder_entry {
    const char *name;
    bool is_folder;
};

/* Whether a name has the ending of a table. */
bool catalog_is_table_name(struct text name);
/* Whether it has not, even beneath a `.gz` or `.zst`. Such a table is never raw. */
bool catalog_may_be_raw(const char *name);
/* That, and the policy does not make a table of it as Parquet, JSON, XML or a workbook. */
bool catalog_is_raw(const struct reader *reader, const char *name);
/* Whether a name has the ending of a table in any format, be that read or not. */
bool catalog_names_data(const char *name);
/* The length of a name without its `.gz` or `.zst`, if it has one. */
size_t catalog_unpacked_length(const char *name);

/* ENOENT, with one and the same message, if there is no such table, it is not served, or `auths`
 * fail its label. `auths` NULL is the owner's view, for `check` and `index`: no label hides. */
int catalog_table(const struct reader *reader, const struct auths *auths, const char *path,
                  struct arena *arena, struct table_entry *table, struct error *err);
/* For a path that is no table: why not, if it is a file of data that those authorisations would see
 * were it a table. Else NULL. */
const char *catalog_why_unread(const struct reader *reader, const struct auths *auths,
                               const char *path);
/* Appends a line for each of the first few such files beneath a folder. */
int catalog_note_unread(const struct reader *reader, const struct auths *auths, const char *path,
                        struct buf *notes, struct error *err);
/* Whether a pattern matches any of its names. */
bool catalog_matches(const struct table_entry *table, const struct glob *glob);
/* Adds the patterns that may do so. */
void catalog_candidates(const struct table_entry *table, const struct glob_index *index,
                        struct candidates *found);
/* The entry that a new file would have, whoever may see it. Looks at no file. EACCES if it would
 * not be served. */
int catalog_foresee(const struct reader *reader, const char *file, struct arena *arena,
                    struct table_entry *table, struct error *err);
/* Whether anything in DATA, be it hidden or no table, is known by a served name. */
int catalog_is_taken(const struct reader *reader, const char *path, struct arena *arena,
                     bool *is_taken, struct error *err);
/* Opens the source for reading, and brings `table->stamp` up to date. The caller closes `*fd`. */
int catalog_open(const struct reader *reader, struct table_entry *table, int *fd,
                 struct error *err);

/* Whether a path is one where who asks can matter to catalog_folder(). */
bool catalog_names_workbook(const char *path);
/* Whether nothing but the outputs of one process make it a folder. */
bool catalog_is_only_for_process(const struct reader *reader, const char *path);
/* ENOENT if it is none. Folders are the same for every reader, but a workbook has its labels;
 * `auths` as above. */
int catalog_folder(const struct reader *reader, const struct auths *auths, const char *path,
                   struct stamp *stamp, struct error *err);
/* The folders, and the tables that the reader may see, directly in a folder, in name order. */
int catalog_list(const struct reader *reader, const char *path, struct arena *arena,
                 struct folder_entry **entries, size_t *count, struct error *err);
/* The tables (and no raw objects) beneath a folder at any depth, in order of their paths; `auths`
 * as above. */
int catalog_walk(const struct reader *reader, const struct auths *auths, const char *path,
                 struct arena *arena, struct table_entry **tables, size_t *count,
                 struct error *err);
/* Likewise for every table and raw object that is served to anybody. For the owner alone. */
int catalog_walk_served(const struct reader *reader, struct arena *arena,
                        struct table_entry **files, size_t *count, struct error *err);
/* Likewise for every table and raw object in DATA that some policy could serve. They have no
 * settings. For the owner alone. */
int catalog_walk_files(const struct reader *reader, struct arena *arena, struct table_entry **files,
                       size_t *count, struct error *err);
/* Whether the reader sees a table or a raw object beneath a folder, at any depth, or may upload
 * there. */
int catalog_offers_anything(const struct reader *reader, const char *path, bool *offers,
                            struct error *err);

/* moves.c, for those who follow tables: where new ones may appear, and where an open one has gone.
 */

/* A descriptor to watch a folder by, which the caller closes; -1 if it is not in DATA. */
int moves_open_folder(const struct reader *reader, const char *path);
/* Whether a table that is open at `fd` has since got a name with settings that it lacked. */
bool moves_brought_settings(const struct reader *reader, const struct table_entry *table, int fd);
/* Whether a reload left alone the settings of a table's names, which need not exist any more. */
bool moves_same_settings(const struct reader *old, const struct reader *new,
                         const struct table_entry *table);
