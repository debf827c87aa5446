package cridfs.spark;

import java.math.BigDecimal;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecificInternalRow;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructType;

/** The rows of one partition. */
final class Rows implements PartitionReader<InternalRow> {
    private final Reading reading;
    private final Csv[] views;
    private final Field[] fields;
    private final Cells[] cells;
    private final InternalRow row, checked;
    /** For each sum, what has not been handed over yet. */
    private final BigDecimal[] owed;
    private boolean owing;

    Rows(Reading reading) {
        this.reading = reading;
        views = new Csv[reading.views().size()];
        fields = reading.fields().toArray(Field[] ::new);
        cells = new Cells[fields.length];
        owed = new BigDecimal[fields.length];
        Arrays.setAll(cells, i -> new Cells(fields[i].column()));
        StructType all = new StructType(), shown = all;
        for (Field field : fields) {
            all = all.add(field.column().heading(), field.column().type());
            shown = field.role() == Field.Role.CHECK ? shown : all;
        }
        row = new SpecificInternalRow(shown);
        checked = new SpecificInternalRow(all);
    }

    @Override
    public boolean next() {
        if (owing) {
            continueSums();
            return true;
        }
        if (!advance())
            return false;
        for (int i = 0; i < fields.length; i++) {
            Field field = fields[i];
            if (field.role() == Field.Role.SUM) {
                String sum = views[0].text(field.cell());
                owed[i] = sum.isEmpty() ? null : new BigDecimal(sum);
            } else {
                cells[i].read(views[field.view()], field.cell(),
                              field.role() == Field.Role.CHECK ? checked : row, i);
            }
        }
        paySums();
        return true;
    }

    private boolean advance() {
        int found = 0;
        for (int i = 0; i < views.length; i++) {
            if (views[i] == null)
                views[i] = reading.open(i);
            found += views[i].next() ? 1 : 0;
        }
        if (found != 0 && found != views.length)
            throw new IllegalStateException("cridfs: these differ in length: " + reading.views());
        return found != 0;
    }

    /** Spark casts a partial sum to its column's type, so a larger one takes several rows. */
    private void paySums() {
        owing = false;
        for (int i = 0; i < fields.length; i++) {
            if (fields[i].role() != Field.Role.SUM)
                continue;
            if (owed[i] == null) {
                row.setNullAt(i);
                continue;
            }
            Column column = fields[i].column();
            BigDecimal piece = owed[i].min(column.most()).max(column.least());
            switch (column.kind()) {
            case BYTE:
                row.setByte(i, piece.byteValueExact());
                break;
            case SHORT:
                row.setShort(i, piece.shortValueExact());
                break;
            case INT:
                row.setInt(i, piece.intValueExact());
                break;
            case LONG:
                row.setLong(i, piece.longValueExact());
                break;
            default:
                row.update(i, Decimal.apply(piece, ((DecimalType)column.type()).precision(),
                                            column.scale()));
                break;
            }
            owed[i] = owed[i].subtract(piece);
            owing |= owed[i].signum() != 0;
        }
    }

    private void continueSums() {
        for (int i = 0; i < fields.length; i++)
            if (fields[i].role() == Field.Role.VALUE)
                row.setNullAt(i);
        paySums();
    }

    @Override
    public InternalRow get() {
        return row;
    }

    @Override
    public void close() {
        for (Csv view : views)
            if (view != null)
                view.close();
    }
}
