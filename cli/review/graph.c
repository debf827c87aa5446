/* cridfs graph: the topology as Graphviz DOT. Each table, view and output has the labels that can
 * reach it. Those on a whole table or view follow the arrows. Those on rows, columns and the
 * variables of a process are traced through the view's plan. */
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "cli/workspace.h"
#include "expr/program.h"
#include "filters/plan.h"
#include "gate/review.h"
#include "labels/label.h"
#include "policy/policy.h"

/* A label within a table. */
struct placed_label {
    const char *column; /* NULL for its rows */
    const char *label;
};

struct drawn_table {
    const struct table_entry *entry;
    struct placed_label *labels;
    size_t count;
};

struct graph {
    struct cli_workspace *workspace;
    struct arena *arena;
    struct reader *overseer;
    struct drawn_table *tables; /* in order of their paths */
    size_t table_count;
    struct query_values labels; /* of the node at hand; they may repeat */
    struct text_map folders;    /* that have been drawn */
};

/* For the inside of a DOT string, where Graphviz also takes `&lt;` for a character. */
static void print_escaped(const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            printf("\\%c", *text);
        else if (*text == '&' && strchr(text, ';'))
            fputs("&amp;", stdout);
        else
            putchar(*text);
    }
}

static void print_id(const char *kind, const char *name)
{
    printf("\"%s ", kind);
    for (struct text rest = text_of(name); rest.len;) {
        const uint8_t byte = (uint8_t)*rest.data++;
        printf(byte < ' ' || byte > '~' || strchr("\"\\%", byte) ? "%%%02X" : "%c", byte);
        rest.len--;
    }
    putchar('"');
}

static void begin_node(const char *kind, const char *name, const char *style)
{
    fputs("  ", stdout);
    print_id(kind, name);
    printf(" [%s, label=\"", style);
    print_escaped(text_shown(text_of(name)).string);
}

static void print_line(const char *title, struct text text)
{
    printf("\\n%s", title);
    print_escaped(text_shown(text).string);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void end_node(struct graph *graph)
{
    const char **labels = graph->labels.items;
    if (graph->labels.count)
        qsort(labels, graph->labels.count, sizeof *labels, compare_strings);
    for (size_t i = 0; i < graph->labels.count; i++)
        if (!i || strcmp(labels[i - 1], labels[i]) != 0)
            print_line("label: ", text_of(labels[i]));
    graph->labels = (struct query_values){0};
    puts("\"];");
}

static void print_edge(const char *from_kind, const char *from, const char *to_kind, const char *to,
                       const char *title)
{
    fputs("  ", stdout);
    print_id(from_kind, from);
    fputs(" -> ", stdout);
    print_id(to_kind, to);
    if (title)
        printf(" [style=dashed, label=\"%s\"]", title);
    puts(";");
}

static int add_label(void *context, const char *label, struct error *err)
{
    struct graph *graph = context;
    struct query_values *labels = &graph->labels;
    if (!label || !*label)
        return 0;
    if (!(labels->items = arena_extend(graph->arena, labels->items, labels->count, sizeof label)) ||
        !(labels->items[labels->count++] = arena_string(graph->arena, label)))
        return fail_memory(err);
    return 0;
}

static int place_label(void *context, const char *column, struct text label, struct error *err)
{
    struct graph *graph = context;
    struct drawn_table *table = &graph->tables[graph->table_count];
    const struct placed_label placed = {column ? arena_string(graph->arena, column) : NULL,
                                        arena_copy(graph->arena, label.data, label.len)};
    table->labels = arena_extend(graph->arena, table->labels, table->count, sizeof placed);
    if (!table->labels || !placed.label || (column && !placed.column))
        return fail_memory(err);
    table->labels[table->count++] = placed;
    return 0;
}

static int compare_path(const void *path, const void *table)
{
    return strcmp(path, ((const struct drawn_table *)table)->entry->path);
}

static const struct drawn_table *find_table(const struct graph *graph, const char *path)
{
    return bsearch(path, graph->tables, graph->table_count, sizeof *graph->tables, compare_path);
}

static int add_column_labels(void *context, const char *path, const char *column, struct error *err)
{
    const struct drawn_table *table = find_table(context, path);
    int rc = 0;
    for (size_t i = 0; !rc && table && i < table->count; i++) {
        const char *own = table->labels[i].column;
        if (own && column ? text_same_name(text_of(own), text_of(column)) : own == column)
            rc = add_label(context, table->labels[i].label, err);
    }
    return rc;
}

static int add_table_labels(struct graph *graph, const struct table_entry *entry, bool with_parts,
                            struct error *err)
{
    const struct drawn_table *table = with_parts ? find_table(graph, entry->path) : NULL;
    int rc = 0;
    for (size_t i = 0; !rc && i < entry->spec.label_count; i++)
        rc = add_label(graph, entry->spec.labels[i], err);
    for (size_t i = 0; !rc && table && i < table->count; i++)
        rc = add_label(graph, table->labels[i].label, err);
    return rc;
}

/* Those of all that it reads, up to any view with `auths`. */
static int add_target_labels(struct graph *graph, const struct target *target, bool with_parts,
                             struct error *err)
{
    int rc = target->view ? add_label(graph, target->view->label, err) : 0;
    for (size_t i = 0; !rc && i < target->table_count; i++)
        rc = add_table_labels(graph, &target->tables[i], with_parts, err);
    for (size_t i = 0; !rc && with_parts && target->program && i < target->program->label_count;
         i++)
        rc = add_label(graph, target->program->labels[i], err);
    for (size_t i = target->kind == TARGET_RELEASE ? target->input_count : 0;
         !rc && target_part(target, i); i++)
        rc = add_target_labels(graph, target_part(target, i), with_parts, err);
    return rc;
}

static void warn(const char *path, const struct error *fault)
{
    fprintf(stderr, "cridfs: warning: %s: %s\n", text_shown(text_of(path)).string, fault->message);
}

static int draw_table(struct graph *graph, const struct table_entry *entry, struct error *err)
{
    struct cli_workspace *workspace = graph->workspace;
    graph->tables[graph->table_count].entry = entry;
    int rc = review_places(workspace->engine, graph->overseer, entry, &workspace->job,
                           (struct label_finder){place_label, graph}, err);
    graph->table_count++;
    if (rc && rc != ENOMEM)
        warn(entry->path, err);
    if (rc == ENOMEM || (rc = add_table_labels(graph, entry, true, err)))
        return rc;
    begin_node("table", entry->path, "shape=cylinder");
    end_node(graph);
    return 0;
}

static int draw_folder(struct graph *graph, const struct target *folder, struct error *err)
{
    if (text_map_get(&graph->folders, text_of(folder->path)))
        return 0;
    begin_node("folder", folder->path, "shape=folder");
    puts("/\"];");
    for (size_t i = 0; i < folder->table_count; i++)
        print_edge("table", folder->tables[i].path, "folder", folder->path, NULL);
    return text_map_put(&graph->folders, graph->arena, text_of(folder->path), folder)
               ? 0
               : fail_memory(err);
}

/* An arrow from a name that a view reads, and from all that the name joins and calls. */
static int draw_input(struct graph *graph, const struct target *input, const char *title,
                      const char *kind, const char *reader, struct error *err)
{
    const bool is_folder = input->kind == TARGET_FOLDER;
    int rc = is_folder ? draw_folder(graph, input, err) : 0;
    print_edge(input->view ? "view"
               : is_folder ? "folder"
                           : "table",
               input->path, kind, reader, title);
    for (size_t i = 0; !rc && i < input->query.join.count; i++)
        rc = draw_input(graph, &input->joins[i].target, join_kind_name(input->joins[i].keys.kind),
                        kind, reader, err);
    for (size_t i = 0; !rc && i < input->query.filter.count; i++) {
        struct filter_call call = {0};
        if (!(rc = call_parse(graph->arena, input->query.filter.items[i],
                              &graph->overseer->policy->filters, &call, err)))
            print_edge("filter", call.filter->name, kind, reader, "filter");
    }
    return rc;
}

static void draw_settings(const struct setting *setting)
{
    if (!setting)
        return;
    draw_settings(setting->next);
    print_line("", text_of(setting->name));
    fputs(" = ", stdout);
    print_escaped(text_shown(setting->written).string);
}

static int draw_inputs(struct graph *graph, const struct target *target, struct error *err)
{
    const struct named_view *view = target->view;
    if (view->folder)
        print_edge("process", view->folder, "view", view->path, NULL);
    if (view->output)
        return 0;
    if (target->kind == TARGET_RELEASE && target->input_count)
        target = target->inputs;
    if (view->folder) {
        begin_node("process", view->folder, "shape=ellipse");
        draw_settings(target->program ? target->program->settings : NULL);
        puts("\"];");
    }
    int rc = 0;
    for (size_t i = 0; !rc && i < target->input_count; i++)
        rc = draw_input(graph, &target->inputs[i], NULL, view->folder ? "process" : "view",
                        named_view_key(view), err);
    return rc;
}

/* Where it cannot be planned, any label of what it reads may reach it. */
static int add_view_labels(struct graph *graph, const struct request *request, struct error *err)
{
    struct cli_workspace *workspace = graph->workspace;
    const char *name = arena_printf(graph->arena, "%s%s%s", request->path,
                                    !request->target.follows ? ""
                                    : *request->target.keys  ? "&"
                                                             : "?",
                                    request->target.follows ? "follow=0" : "");
    int rc = name ? plan_trace(workspace->engine, graph->overseer, name, &workspace->job,
                               &(struct tracer){add_column_labels, add_label, graph}, err)
                  : fail_memory(err);
    if (rc && rc != ENOMEM)
        warn(request->target.path, err);
    return rc == ENOMEM ? rc : add_target_labels(graph, &request->target, rc != 0, err);
}

static int draw_view(struct graph *graph, const struct named_view *view, struct error *err)
{
    struct request request;
    int rc = workspace_resolve(graph->overseer, graph->arena, view->path, &request, err);
    const bool is_resolved = !rc;
    if (rc && rc != ENOMEM)
        warn(view->path, err);
    if (rc == ENOMEM || (rc = is_resolved ? add_view_labels(graph, &request, err)
                                          : add_label(graph, view->label, err)))
        return rc;

    begin_node("view", view->path,
               !is_resolved        ? "shape=note, style=dotted"
               : view->is_released ? "shape=note, peripheries=2"
                                   : "shape=note");
    for (size_t i = 0; i < view->auths.count; i++)
        print_line("reads with: ", view->auths.tokens[i]);
    end_node(graph);
    return is_resolved ? draw_inputs(graph, &request.target, err) : 0;
}

static int draw_all(struct graph *graph, struct error *err)
{
    const struct policy *policy = graph->overseer->policy;
    struct table_entry *entries;
    size_t count;
    int rc = catalog_walk_served(graph->overseer, graph->arena, &entries, &count, err);
    if (rc || !(graph->tables = ARENA_NEW(graph->arena, struct drawn_table, count)))
        return rc ? rc : fail_memory(err);

    puts("digraph cridfs {\n  rankdir=LR;\n  node [fontname=\"sans-serif\", fontsize=11];\n"
         "  edge [fontname=\"sans-serif\", fontsize=9];");
    for (size_t i = 0; !rc && i < count; i++)
        rc = draw_table(graph, &entries[i], err);
    for (size_t i = 0; !rc && i < policy->filters.count; i++) {
        const struct filter *filter = &policy->filters.items[i];
        begin_node("filter", filter->name, "shape=hexagon");
        if (*filter->allow)
            print_line("allow: ", text_of(filter->allow));
        puts("\"];");
    }
    for (size_t i = 0; !rc && i < policy->views.count; i++)
        rc = draw_view(graph, &policy->views.items[i], err);
    if (!rc)
        puts("}");
    return rc;
}

static int draw(struct cli_workspace *workspace, struct error *err)
{
    struct graph graph = {workspace, .arena = &workspace->arena};
    int rc = site_overseer(workspace->engine->site, &graph.overseer, err);
    if (!rc)
        rc = draw_all(&graph, err);
    reader_release(graph.overseer);
    return rc;
}

int command_graph(const struct invocation *call, struct error *err)
{
    return workspace_run(call, draw, err);
}
