package cridfs.spark;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.aggregate.Avg;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownAggregates;
import org.apache.spark.sql.connector.read.SupportsPushDownLimit;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.connector.read.SupportsPushDownV2Filters;
import org.apache.spark.sql.types.StructType;

/** Takes from Spark the parts of a query that a view's name can say. */
final class Pushdown implements SupportsPushDownV2Filters, SupportsPushDownRequiredColumns,
                                SupportsPushDownAggregates, SupportsPushDownLimit {
    private final Source source;
    private final List<Column> columns;
    private final Conditions conditions;
    private final List<Predicate> pushed = new ArrayList<>();
    private StructType schema;
    private View rows;
    private Totals totals;
    private boolean averagesLongs;
    private int limit = -1;

    Pushdown(Source source, StructType schema) {
        this.source = source;
        this.schema = schema;
        rows = source.pinned;
        columns = source.columns(schema);
        Map<String, Column> named = new HashMap<>();
        for (int i = 0; i < columns.size(); i++)
            named.put(schema.fields()[i].name(), columns.get(i));
        conditions = new Conditions(named);
    }

    @Override
    public Predicate[] pushPredicates(Predicate[] predicates) {
        if (!source.pushdown)
            return predicates;
        List<Column> notNull = new ArrayList<>();
        for (Predicate predicate : predicates) {
            if (predicate.name().equals("IS_NOT_NULL"))
                continue;
            boolean exact = addWhere(conditions.exact(predicate, 0));
            if (exact)
                pushed.add(predicate);
            if ((exact || addWhere(conditions.loose(predicate))) &&
                Conditions.TESTS.contains(predicate.name()))
                notNull.add(conditions.subject(predicate));
        }
        // Spark adds one of these to each comparison, which already implies it.
        for (Predicate predicate : predicates)
            if (predicate.name().equals("IS_NOT_NULL") &&
                (notNull.contains(conditions.subject(predicate)) ||
                 addWhere(conditions.exact(predicate, 0))))
                pushed.add(predicate);
        return Arrays.stream(predicates)
            .filter(predicate -> pushed.stream().noneMatch(taken -> taken == predicate))
            .toArray(Predicate[] ::new);
    }

    /** Only if the name keeps room for any one column. */
    private boolean addWhere(String condition) {
        if (condition == null)
            return false;
        View narrower = rows.with("where=" + condition);
        for (Column column : columns)
            if (!Reading.hasRoom(Reading.select(source, narrower, List.of(column))))
                return false;
        rows = narrower;
        return true;
    }

    @Override
    public Predicate[] pushedPredicates() {
        return pushed.toArray(Predicate[] ::new);
    }

    @Override
    public void pruneColumns(StructType required) {
        schema = required;
    }

    /** Spark next offers an average as a sum and a count, and a sum of longs may overflow. */
    @Override
    public boolean supportCompletePushDown(Aggregation aggregation) {
        for (var function : aggregation.aggregateExpressions())
            if (function instanceof Avg average && conditions.column(average.column()) != null)
                averagesLongs |= conditions.column(average.column()).kind() == Column.Kind.LONG;
        return false;
    }

    @Override
    public boolean pushAggregation(Aggregation aggregation) {
        if (!source.pushdown || averagesLongs)
            return false;
        Totals offered = Totals.of(aggregation, conditions, source.spare);
        if (offered == null || !Reading.hasRoom(rows.with(offered.keys())))
            return false;
        totals = offered;
        return true;
    }

    @Override
    public boolean pushLimit(int most) {
        if (source.pushdown && totals == null)
            limit = most;
        return limit >= 0;
    }

    @Override
    public Scan build() {
        if (totals != null)
            return new ViewScan(source, totals.schema,
                                new Reading(List.of(rows.with(totals.keys())), totals.fields));
        List<Column> chosen =
            Arrays.stream(schema.fieldNames()).map(conditions.columns()::get).toList();
        View limited = limit < 0 ? rows : rows.with("limit=" + limit);
        return new ViewScan(source, schema, Reading.ofColumns(source, limited, chosen));
    }
}
