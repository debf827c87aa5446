package cridfs.spark;

import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.catalyst.util.DateTimeUtils;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Literal;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.unsafe.types.UTF8String;

/** Spark's predicates as expressions of cridfs'. Each method gives null where there is none. */
record Conditions(Map<String, Column> columns) {
    /** These are true of no null. */
    static final Set<String> TESTS =
        Set.of("=", "<>", "<", "<=", ">", ">=", "IN", "STARTS_WITH", "ENDS_WITH", "CONTAINS");
    /** Leaves room under cridfs' limit on brackets. */
    private static final int DEEPEST = 48;

    Column column(Expression expression) {
        return expression instanceof NamedReference name && name.fieldNames().length == 1
            ? columns.get(name.fieldNames()[0])
            : null;
    }

    /** The column that a predicate starts with. */
    Column subject(Predicate predicate) {
        return predicate.children().length == 0 ? null : column(predicate.children()[0]);
    }

    /** True, false and null for the same rows as the predicate. */
    String exact(Expression expression, int depth) {
        if (!(expression instanceof Predicate predicate) || depth > DEEPEST)
            return null;
        String name = predicate.name();
        if (!Set.of("AND", "OR", "NOT").contains(name))
            return subject(predicate) == null ? null : test(subject(predicate), predicate);
        List<String> parts = new ArrayList<>();
        for (Expression child : predicate.children())
            parts.add(exact(child, depth + 1));
        if (parts.contains(null))
            return null;
        return name.equals("NOT")
            ? "not (" + parts.get(0) + ")"
            : "(" + String.join(name.equals("OR") ? " or " : " and ", parts) + ")";
    }

    /** True for at least the predicate's rows: cridfs compares a double's cell before rounding. */
    String loose(Predicate predicate) {
        Column column = subject(predicate);
        if (column == null || column.kind() != Column.Kind.DOUBLE ||
            predicate.children().length != 2 ||
            !(valueOf(column, predicate.children()[1]) instanceof Double value) ||
            !(Math.abs(value) < Double.MAX_VALUE))
            return null;
        String above = column.cell() + ">" + Math.nextDown(value == 0 ? -1e-30 : value);
        String below = column.cell() + "<" + Math.nextUp(value == 0 ? 1e-30 : value);
        switch (predicate.name()) {
        case "<":
        case "<=":
            return below;
        case ">":
        case ">=":
            return above;
        case "=":
            return above + " and " + below;
        default:
            return null;
        }
    }

    private static String test(Column column, Predicate predicate) {
        String name = predicate.name();
        if (name.equals("IS_NULL") || name.equals("IS_NOT_NULL"))
            return (column.kind() == Column.Kind.TEXT ? column.cell() : column.value()) +
                (name.equals("IS_NULL") ? " is null" : " is not null");
        List<String> constants = new ArrayList<>();
        Expression[] children = predicate.children();
        for (int i = 1; i < children.length; i++)
            constants.add(constant(column, valueOf(column, children[i])));
        if (!TESTS.contains(name) || constants.isEmpty() || constants.contains(null))
            return null;
        String first = constants.get(0), list = String.join(",", constants);
        if (name.endsWith("_WITH") || name.equals("CONTAINS"))
            return name.toLowerCase(Locale.ROOT) + "(" + column.cell() + "," + first + ")";
        if (column.kind() == Column.Kind.TIME)
            return name.equals("IN")
                ? null
                : within(column, name, first,
                         constant(column, (Long)valueOf(column, children[1]) + 1));
        if (name.equals("IN"))
            return operand(column, list) + " in (" + list + ")";
        if (column.kind() == Column.Kind.DATE)
            return within(column, name, first,
                          constant(column, (Integer)valueOf(column, children[1]) + 1));
        if (column.kind() == Column.Kind.DECIMAL && !column.badIsNull() && name.matches("[<>]=?"))
            return beforeRounding(column, name, new BigDecimal(first));
        return operand(column, first) + name + first;
    }

    /** The bare cell where that means the same, since the index can then rule blocks out. */
    private static String operand(Column column, String constants) {
        // With a digit or inf, text could be a number or a time.
        if (column.kind() == Column.Kind.TEXT)
            return constants.matches("(?isU).*(\\d|inf|\\u221e).*") ? column.value()
                                                                    : column.cell();
        boolean whole = column.isExact() && column.kind() != Column.Kind.DECIMAL;
        return whole && !column.badIsNull() ? column.cell() : column.value();
    }

    /** Compares with a day or a microsecond, which holds all times from its start to the next. */
    private static String within(Column column, String operator, String start, String next) {
        String cell = column.cell();
        if (next == null)
            return null;
        switch (operator) {
        case "<":
        case ">=":
            return cell + operator + start;
        case "<=":
            return cell + "<" + next;
        case ">":
            return cell + ">=" + next;
        case "=":
            return "(" + cell + ">=" + start + " and " + cell + "<" + next + ")";
        default:
            return "(" + cell + "<" + start + " or " + cell + ">=" + next + ")";
        }
    }

    /** Compares the cell with the half-way point, which itself rounds away from zero. */
    private static String beforeRounding(Column column, String operator, BigDecimal value) {
        BigDecimal half = BigDecimal.valueOf(5, column.scale() + 1);
        boolean lower = operator.equals("<") || operator.equals(">=");
        BigDecimal edge = lower ? value.subtract(half) : value.add(half);
        boolean kept = operator.startsWith(">") == edge.signum() > 0;
        return column.cell() + operator.charAt(0) + (kept ? "=" : "") + edge.toPlainString();
    }

    private static Object valueOf(Column column, Expression expression) {
        return expression instanceof Literal<?> literal && literal.dataType().equals(column.type())
            ? literal.value()
            : null;
    }

    private static String constant(Column column, Object value) {
        if (value == null)
            return null;
        switch (column.kind()) {
        case TEXT:
            return column.type().equals(DataTypes.StringType) ? quoted((UTF8String)value) : null;
        case BOOLEAN:
            return (Boolean)value ? "1" : "0";
        case BYTE:
        case SHORT:
        case INT:
        case LONG:
            return value.toString();
        case DECIMAL:
            return ((Decimal)value).toJavaBigDecimal().toPlainString();
        case FLOAT:
        case DOUBLE:
            return null;
        case DATE:
            return ifFourDigitYear(LocalDate.ofEpochDay((Integer)value).toString());
        default:
            return column.zone().equals(ZoneOffset.UTC)
                ? ifFourDigitYear(DateTimeUtils.microsToInstant((Long)value).toString())
                : null;
        }
    }

    private static String ifFourDigitYear(String time) {
        return time.matches("(?!0000)\\d{4}-.*") ? time : null;
    }

    /** No name can hold a NUL, and to cridfs an empty text is a null. */
    private static String quoted(UTF8String value) {
        String text = value.toString();
        return text.isEmpty() || text.indexOf(0) >= 0 || !value.isValid()
            ? null
            : "'" + text.replace("'", "''") + "'";
    }
}
