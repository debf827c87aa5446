#include "expr/program.h"
#include "tests/support/fixture.h"

enum { ALL = 4001, SOME = 4002 };

TestSuite(process, .init = fixture_setup, .fini = fixture_teardown);

/* Serves the source as p.csv. */
static void define(const char *source)
{
    const char *yaml = "users: {4001: [a, b, c], 4002: [a]}\ntables: {'*': {}}\n"
                       "views:\n  p.csv:\n    process: |\n";
    for (const char *line = source; *line;) {
        int len = (int)strcspn(line, "\n");
        yaml = fixture_text("%s      %.*s\n", yaml, len, line);
        line += len + (line[len] != '\0');
    }
    fixture_policy(yaml);
}

static void expect_rows(const char *source, const char *rows)
{
    define(source);
    expect_view(ALL, "p.csv", rows);
}

static void put_numbers(int count)
{
    char *table = arena_alloc(&fixture.arena, 8 * (size_t)count + 8), *end = stpcpy(table, "x\n");
    for (int i = 1; i <= count; i++)
        end += snprintf(end, 8, "%d\n", i);
    fixture_put("t.csv", table);
}

Test(process, errors_give_line_and_column)
{
    static const char *const cases[][2] = {
        {"", "line 1, column 1: the process has no `emit`"},
        {"emit a = 1", "line 1, column 1: found 'emit' in place of `config`, `state` or `on`"},
        {"on t.csv {}", "line 1, column 4: found 't.csv' in place of a \"view name\""},
        {"on end {\n emit a = 1", "line 1, column 8: this '{' is never closed"},
        {"on end {\n emit a = uper('x') }", "line 2, column 11: no function 'uper'; did you"},
        {"on end { emit a = left('é') }", "line 1, column 19: left takes 2 arguments"},
        {"on end { emit é = 'é' 1 }", "line 1, column 23: found '1'"},
        {"on end {\n emit a = 'x }\n", "line 2, column 11: no closing quote"},
        {"on end { x = # none\n emit x }", "line 1, column 13: the expression ends"},
        {"state n = {}\non end { emit n }", "line 2, column 15: 'n' is a map"},
        {"state n = 0\non end { n[1] = 2 }", "line 2, column 10: 'n' is not a map"},
        {"state n = 0; state N = 1", "line 1, column 20: state 'N' is declared twice"},
        {"state n = n + 1", "line 1, column 11: no variable 'n'"},
        {"state sum = 0\non end { emit a = sun }", "line 2, column 19: no variable 'sun'; did"},
        {"on \"t\" { x = 1 }\non end { emit x }", "line 2, column 15: no variable 'x'"},
        {"on end { for w in split('a', ' ') {}; emit w }", "line 1, column 44: no variable"},
        {"on end { for a, b in split('a', ' ') {} }", "line 1, column 22: a loop over split"},
        {"on end { if 1 + 1 { emit a = 1 } }", "line 1, column 13: a value stands where"},
        {"on end { emit a = 1, A = 2 }", "line 1, column 22: 'A' is emitted twice"},
        {"on end { emit \"a@label\" = 1 }", "line 1, column 15: a column cannot be named"},
        {"on end { x = 1; label x pii }", "line 1, column 25: found 'pii' in place of a \"label"},
        {"on end { state x = 1 }", "line 1, column 10: `state` cannot stand inside"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct program *program;
        struct error err;
        cr_assert_eq(program_parse(&fixture.arena, cases[i][0], &program, &err), EINVAL, "%s",
                     cases[i][0]);
        cr_expect(!strncmp(err.message, cases[i][1], strlen(cases[i][1])), "%s: %s", cases[i][0],
                  err.message);
    }
}

Test(process, nesting_is_limited_but_else_if_is_flat)
{
    const char *deep = "emit a = 1", *chain = "if 1 = 2 {}";
    for (int i = 0; i < 64; i++) {
        deep = fixture_text("if 1 = 1 { %s }", deep);
        chain = fixture_text("%s else if 1 = 2 {} else if 2 = 3 {}", chain);
    }
    struct program *program;
    struct error err;
    cr_assert_eq(program_parse(&fixture.arena, fixture_text("on end { %s }", deep), &program, &err),
                 E2BIG);
    expect_rows(fixture_text("on end { %s else { emit a = 1 } }", chain), "a\n1\n");
}

Test(process, any_part_of_a_source_parses_or_is_located)
{
    const char *source = "state n = {}; state s = null\non \"t\" { if a > 1 { n[(a)] = n[a] + 1 }\n"
                         "else if b { label n[a] \"x\"; n = {} } else { label a 'y' }\n"
                         "for w in split(a, ' ') { emit w, \"b c\" = s } }\n"
                         "on end { for k, v in n { emit k, v } }";
    for (int len = (int)strlen(source), from = 0; from < len; from++) {
        for (int cut = 1; cut < 2 * len; cut *= 3) {
            struct arena arena = {0};
            struct program *program;
            struct error err;
            const char *rest = from + cut < len ? source + from + cut : "";
            if (program_parse(&arena, fixture_text("%.*s%s", from, source, rest), &program, &err))
                cr_assert(!strncmp(err.message, "line ", 5), "%s", err.message);
            arena_free(&arena);
        }
    }
}

Test(process, branches_and_columns)
{
    fixture_put("t.csv", "id,x\n1,5\n2,\n3,-1\n");
    expect_rows("on \"t.csv\"\n{ # each row\n if x > 0 { emit id, up = x +\n 1 }\n"
                " else if x < 0 { emit down = x, id }\n else { emit id } }",
                "id,up,down\n1,6,\n2,,\n3,,-1\n");
}

Test(process, numbers_stay_exact)
{
    fixture_put("t.csv", "x\n0.10\n0.4\n9223372036854775807\n-9223372036854775807\n");
    expect_rows("state s = 0\non \"t.csv\" { s = s + x; emit s, t = s * 3 }",
                "s,t\n0.10,0.30\n0.50,1.50\n9223372036854775807.50,27670116110564327422.50\n"
                "0.50,1.50\n");
    expect_view(ALL, "p.csv?limit=1&format=jsonl", "{\"s\":0.10,\"t\":0.30}\n");
}

Test(process, maps_keep_order_and_exact_keys)
{
    fixture_put("t.csv", "k,x\nb,1\n1,2\n,3\n1.0,4\na long key,5\nb,6\na long key,7\n");
    expect_rows("state n = {}\non end { for k, v in n { emit k, v; n[concat(k, '!')] = 0 } }\n"
                "on \"t.csv\" { n[k] = coalesce(n[k], 0) + x }",
                "k,v\nb,7\n1,2\n,3\n1.0,4\na long key,12\n");
    expect_rows("state n = {}\non \"t.csv\" { n[k] = concat(n[k], x) }\n"
                "on end { for k in n { emit v = n[k]; n = {}; n[1] = 1; n[2] = 2 } }",
                "v\n16\n");
}

Test(process, split_skips_empty_pieces)
{
    fixture_put("t.csv", "id,body\n1,\" to  bé \"\n2,\n");
    expect_rows("on \"t.csv\" { s = body; for w in split(s, ' ') { s = ''; emit w } }",
                "w\nto\nbé\n");
    expect_rows("on \"t.csv\" { for c in split(right(trim(body), 2), '') { emit c } }",
                "c\nb\né\n");
}

Test(process, a_name_that_is_also_a_column)
{
    fixture_put("t.csv", "name,n\nann,1\nbo,2\n");
    expect_rows("on \"t.csv\" { if n = 1 { name = 'x'; y = 1 }; emit name, was = \"name\", y }",
                "name,was,y\nx,ann,1\nbo,bo,\n");
    expect_rows("on \"t.csv\" { for c in split(name, '') { n = n + 1 }; emit n }", "n\n4\n4\n");
    define("state n = 0\non \"t.csv\" { emit n }");
    expect_error(ALL, "p.csv", EINVAL, "line 2, column 19: 'n' is both state and a column");
    define("on \"t.csv\" { emit nme }");
    expect_error(ALL, "p.csv", EINVAL, "line 1, column 19: no column 'nme'; did you mean 'name'");
}

Test(process, an_empty_input_has_no_rows)
{
    fixture_put("t.csv", "");
    expect_rows("state s = 0\non \"t.csv\" { s = s + x }\non end { emit s }", "s\n0\n");
}

Test(process, rows_come_before_an_error)
{
    fixture_put("t.csv", "x\n1\nten\n3\n");
    define("on \"t.csv\" {\n  emit y = x * 2, z = 1\n}");
    expect_error(ALL, "p.csv", EINVAL, "process p.csv: line 2, column 3: 'ten' in column 'x'");
    cr_expect_str_eq(fixture_stream(ALL, "p.csv").bytes, "y,z\n2,1\n");
    expect_view(ALL, "p.csv?limit=1", "y,z\n2,1\n");
    expect_view(ALL, "p.csv?bad=null", "y,z\n2,1\n,1\n6,1\n");
}

Test(process, labels_follow_values_and_branches)
{
    fixture_put("t.csv", "x,x@label,y,y@label,@label\n1,a,1,b,\n2,,0,b,\n3,,1,,c\n");
    define("state s = 0\non \"t.csv\" { if y = 1 { s = 0 }; s = s + x }\non end { emit s }");
    expect_view(ALL, "p.csv?labels", "@label,s,s@label\n,3,c\n");
    define(
        "state s = 0\non \"t.csv?limit=2\" { if y = 1 { s = 0 }; s = s + x }\non end { emit s }");
    expect_view(ALL, "p.csv?labels", "@label,s,s@label\n,3,a&b\n");
    define("on \"t.csv\" { if y = 1 {} else { emit one = 1 } }");
    expect_view(ALL, "p.csv?labels", "@label,one,one@label\nb,1,\n");
}

Test(process, failed_labels_hide)
{
    fixture_put("t.csv", "k,x\np,1\nq,2\n");
    define("state n = {}\non \"t.csv\" {\n n[k] = x; if k = 'q' { label n[k] \"b\" } }\n"
           "on end { for k, v in n {\n emit k, v; emit v; if v > 0 { emit k = 'big' }\n"
           " v = 0; emit v } }");
    expect_view(ALL, "p.csv", "k,v\np,1\n,1\nbig,\n,0\nq,2\n,2\nbig,\n,0\n");
    expect_view(SOME, "p.csv", "k,v\np,1\n,1\nbig,\n,0\nq,\n,0\n");
    expect_view(SOME, "p.csv?labels&where=k='q'", "@label,k,k@label,v,v@label\n,q,,,\n");
    define("state n = {}\non \"t.csv\" { label k \"b\"; n[k] = 1 }\n"
           "on end { for k in n { emit one = 1 } }");
    expect_view(SOME, "p.csv", "one\n");
}

Test(process, errors_quote_no_hidden_value)
{
    fixture_put("t.csv", "x\nsecret\n");
    define("on \"t.csv\" { label x \"b\"; y = x + 1; emit y }");
    expect_error(ALL, "p.csv", EINVAL, "secret");
    cr_expect_null(strstr(expect_error(SOME, "p.csv", EINVAL, "hidden").message, "secret"));
}

Test(process, state_counts_against_memory)
{
    fixture.options.memory = 16 << 20;
    put_numbers(3000);
    define("state n = {}\nstate s = 'x'\non \"t.csv\" { s = concat(s, '0123456789'); n[x] = s }\n"
           "on end { emit a = 1 }");
    const char *message = expect_error(ALL, "p.csv", E2BIG, "--memory").message;
    cr_expect(strstr(message, "process p.csv: line 3"), "%s", message);
    cr_expect_eq(fixture_engine()->memory.used, 0);
}

Test(process, state_fits_or_not_whoever_holds_the_memory)
{
    fixture.options.memory = 16 << 20;
    put_numbers(3000);
    define("state n = {}\nstate s = 'x'\non \"t.csv\" { s = concat(s, '0123456789'); n[x] = s\n"
           "if x = 500 { emit a = 1 } }");
    struct budget *memory = &fixture_engine()->memory;
    cr_assert(budget_take(memory, memory->limit));
    expect_view(ALL, "p.csv?limit=1", "a\n1\n");
    expect_error(ALL, "p.csv", E2BIG, "--memory");
    cr_expect_eq(memory->used, memory->limit);
    budget_give(memory, memory->limit);
}

/* The first key takes 1 MiB, and the others 30.5. The second is too large for two rows at once, so
 * their slices make the first again. Counted twice, it would pass the limit of 32 MiB on a row. */
Test(process, keys_count_once_towards_computed_text)
{
    const char *row = fixture_text("%01024d,%015616d\n", 0, 0);
    fixture_put("t.csv", fixture_text("x,y\n%s%s", row, row));
    expect_rows("state m = {}\non \"t.csv\" { m[replace(x, '0', x)] = 7\n"
                "emit a = coalesce(m[replace(x, '0', y)], m[replace(y, '0', x)], "
                "m[replace(x, '0', x)]) }",
                "a\n7\n7\n");
}

Test(process, many_rows_stay_in_order)
{
    fixture.options.memory = 16 << 20;
    put_numbers(60000);
    define("state n = {}\nstate s = 0\non \"t.csv\" { s = s + 1; n[x] = s; emit x, s }\n"
           "on end { for x, s in n { emit x, s, pad = 'enough to make the queue spill' } }");
    expect_view(ALL, "p.csv?where=x!=s or x=60000&cols=x", "x\n60000\n60000\n");
}
