package cridfs.spark;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.connector.read.InputPartition;

/**
 * What one task reads. Columns that are too many for one name are shared among several views,
 * which have the same version and so the same rows.
 */
record Reading(List<View> views, List<Field> fields) implements InputPartition {
    private static final List<String> OUTPUT = List.of("format=csv", "header=0", "stream");

    /** Whether the name still fits with all that may be added at the end. */
    static boolean hasRoom(View view) {
        return view.with("limit=2147483647", "part=999999of999999").with(OUTPUT).fits();
    }

    static Reading ofColumns(Source source, View rows, List<Column> columns) {
        List<View> views = new ArrayList<>();
        List<Field> fields = new ArrayList<>();
        if (!source.takesLets) {
            for (Column column : columns)
                fields.add(new Field(column, Field.Role.VALUE, 0,
                                     source.headings.indexOf(column.heading())));
            return new Reading(List.of(rows), fields);
        }
        int first = 0;
        for (int i = 0; i < columns.size(); i++) {
            if (i > first && !hasRoom(select(source, rows, columns.subList(first, i + 1)))) {
                views.add(select(source, rows, columns.subList(first, i)));
                first = i;
            }
            fields.add(new Field(columns.get(i), Field.Role.VALUE, views.size(), i - first));
        }
        views.add(select(source, rows, columns.subList(first, columns.size())));
        return new Reading(views, fields);
    }

    static View select(Source source, View rows, List<Column> columns) {
        if (columns.isEmpty())
            return source.headings.isEmpty() ? rows : rows.with("cols=1");
        List<String> lets = new ArrayList<>(), names = new ArrayList<>();
        for (Column column : columns) {
            String name = source.spare + names.size();
            names.add(name);
            lets.add("let=" + name + "=" + column.value());
        }
        return rows.with(lets).with("cols=" + String.join(",", names));
    }

    Reading with(String key) {
        return new Reading(views.stream().map(view -> view.with(key)).toList(), fields);
    }

    Csv open(int view) {
        return new Csv(views.get(view).with(OUTPUT));
    }
}
