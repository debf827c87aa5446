package cridfs.spark;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.aggregate.AggregateFunc;
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.aggregate.Count;
import org.apache.spark.sql.connector.expressions.aggregate.CountStar;
import org.apache.spark.sql.connector.expressions.aggregate.Max;
import org.apache.spark.sql.connector.expressions.aggregate.Min;
import org.apache.spark.sql.connector.expressions.aggregate.Sum;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Partial aggregates, as the keys group and agg. Spark merges the groups of all parts. */
final class Totals {
    /** Leaves ten of cridfs' 38 digits for a sum to grow. */
    private static final int MOST_SUMMED_DIGITS = 28;

    final List<Field> fields = new ArrayList<>();
    StructType schema = new StructType();

    private final List<String> groups = new ArrayList<>(), aggregates = new ArrayList<>();
    private final Set<Column> numbers = new LinkedHashSet<>();
    private final String spare;

    private Totals(String spare) {
        this.spare = spare;
    }

    /** Null if any of it must be left to Spark. */
    static Totals of(Aggregation aggregation, Conditions names, String spare) {
        Totals totals = new Totals(spare);
        for (Expression key : aggregation.groupByExpressions()) {
            Column column = names.column(key);
            if (column == null)
                return null;
            totals.add(totals.groups, column.value(), column, Field.Role.KEY);
        }
        for (AggregateFunc function : aggregation.aggregateExpressions())
            if (!totals.addAggregate(function, names))
                return null;
        for (Column column : totals.numbers)
            if (!column.badIsNull())
                totals.add(totals.aggregates, "min(" + column.misfit() + ")", column,
                           Field.Role.CHECK);
        return totals.fields.isEmpty() ? null : totals;
    }

    private boolean addAggregate(AggregateFunc function, Conditions names) {
        Column count = Column.of("count", DataTypes.LongType, null, false);
        if (function instanceof CountStar) {
            add(aggregates, "count()", count, Field.Role.VALUE);
            return true;
        }
        Column column =
            function.children().length == 1 ? names.column(function.children()[0]) : null;
        if (column == null)
            return false;
        String argument = "(" + column.value() + ")";
        boolean ordered = column.isExact() || column.kind() == Column.Kind.DATE;
        if (function instanceof Count counted && !counted.isDistinct())
            add(aggregates, "count" + argument, count, Field.Role.VALUE);
        else if (function instanceof Sum sum && !sum.isDistinct() && column.isExact() &&
                 column.most().precision() <= MOST_SUMMED_DIGITS)
            add(aggregates, "sum" + argument, column, Field.Role.SUM);
        else if (ordered && (function instanceof Min || function instanceof Max))
            add(aggregates, (function instanceof Min ? "min" : "max") + argument, column,
                Field.Role.VALUE);
        else
            return false;
        if (column.isExact())
            numbers.add(column);
        return true;
    }

    private void add(List<String> list, String expression, Column column, Field.Role role) {
        String name = spare + fields.size();
        list.add(name + "=" + expression);
        if (role != Field.Role.CHECK)
            schema = schema.add(name, column.type());
        fields.add(new Field(column, role, 0, fields.size()));
    }

    List<String> keys() {
        List<String> keys = new ArrayList<>();
        if (!groups.isEmpty())
            keys.add("group=" + String.join(",", groups));
        if (!aggregates.isEmpty())
            keys.add("agg=" + String.join(",", aggregates));
        return keys;
    }
}
