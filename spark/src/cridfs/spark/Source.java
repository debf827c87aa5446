package cridfs.spark;

import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.util.DateTimeUtils;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** One version of what {@code load} was given, and which keys may be added to it. */
final class Source {
    private static final Set<String> REFUSED = Set.of("filter", "follow", "late", "explain");
    private static final Set<String> SPELLING = Set.of("format", "header", "stream");
    /** A where or a part would run before these, and change their rows. */
    private static final Set<String> PICKING =
        Set.of("part", "sample", "every", "sort", "offset", "limit");
    /** A let would run before these, and not see their columns. */
    private static final Set<String> RESHAPING = Set.of("group", "agg", "having", "labels");

    final View table;
    /** The table with the user's keys and the version. */
    final View chosen;
    /** The same, without a cols that would hide what a let adds. */
    final View pinned;
    final List<String> headings;
    final boolean takesLets, takesWhere, pushdown, badIsNull;
    final int partitions;
    /** With a number after it, this names no column. */
    final String spare;

    Source(CaseInsensitiveStringMap options) {
        View given = Location.parse(options.get("path"));
        table = new View(given.folder(), given.table(), List.of());
        for (String option : List.of("purpose", "auths", "bad"))
            if (options.containsKey(option))
                given = given.with(option + "=" + options.get(option));
        if (has(given, REFUSED))
            throw new IllegalArgumentException(
                "cridfs: a path with filter, follow, late or explain is no table: " + given.name());
        View own = without(given, SPELLING);
        View empty = without(own, Set.of("limit")).with("limit=0");
        if (!has(own, Set.of("version"))) {
            String version = "version=" + empty.version();
            own = own.with(version);
            empty = empty.with(version);
        }
        headings = Csv.headings(empty.with("format=csv"));
        if (Set.copyOf(headings).size() < headings.size())
            throw new IllegalArgumentException("cridfs: a column is named twice in " + headings);
        takesLets = !has(own, RESHAPING);
        takesWhere = takesLets && !has(own, PICKING);
        chosen = own;
        // The headings have recorded what the user's cols chose.
        pinned = takesLets ? without(own, Set.of("cols")) : own;
        // An empty file gives an empty view, even of a count, which Spark would take for a null.
        pushdown = takesWhere && !headings.isEmpty() && options.getBoolean("pushdown", true);
        badIsNull = has(own, Set.of("bad"));
        partitions = takesWhere ? partitionsOf(options) : 1;
        spare = spareIn(headings + " " + own.keys());
    }

    private static boolean has(View view, Set<String> names) {
        return without(view, names).keys().size() < view.keys().size();
    }

    private static View without(View view, Set<String> names) {
        return new View(
            view.folder(), view.table(),
            view.keys().stream().filter(key -> !names.contains(key.split("=", 2)[0])).toList());
    }

    private static int partitionsOf(CaseInsensitiveStringMap options) {
        String count = options.get("partitions");
        if (count == null)
            return SparkSession.active().sparkContext().defaultParallelism();
        if (!count.matches("[1-9][0-9]{0,5}"))
            throw new IllegalArgumentException(
                "cridfs: partitions must be from 1 to 999999, not '" + count + "'");
        return Integer.parseInt(count);
    }

    private static String spareIn(String names) {
        String spare = "_";
        while (Pattern.compile("(?<!\\w)" + spare + "\\d").matcher(names).find())
            spare += "_";
        return spare;
    }

    List<Column> columns(StructType schema) {
        ZoneId zone = DateTimeUtils.getZoneId(SQLConf.get().sessionLocalTimeZone()).normalized();
        List<Column> columns = new ArrayList<>();
        for (StructField field : schema.fields())
            columns.add(Column.of(headingOf(field.name()), field.dataType(), zone, badIsNull));
        // Only a let knows whether this table's 1.234 is over a thousand, or its -999 is missing.
        if (!takesLets && columns.stream().anyMatch(column -> column.kind() != Column.Kind.TEXT))
            throw new IllegalArgumentException(
                "cridfs: a path with group, agg, having or labels has only string columns; "
                + "cast them, or group in Spark");
        return columns;
    }

    private String headingOf(String name) {
        if (headings.contains(name))
            return name;
        for (String heading : headings)
            if (heading.equalsIgnoreCase(name))
                return heading;
        throw new IllegalArgumentException("cridfs: " + table.name() + " has no column '" + name +
                                           "'; it has " + headings);
    }
}
