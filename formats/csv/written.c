#include "formats/csv/written.h"

#include "formats/csv/scanner.h"

enum written_end written_take_cell(struct text *rest, char separator, struct buf *value)
{
    const struct csv_dialect dialect = {.separator = separator};
    const struct cell_span cell = walk_cell(*rest, 0, &dialect);
    if (cell.stop != STOP_SEPARATOR && cell.stop != STOP_LINE_END)
        return cell.stop == STOP_STRAY_TEXT ? WRITTEN_MALFORMED : WRITTEN_CUT_SHORT;
    if (value) {
        value->len = 0;
        char *room = buf_reserve(value, cell.next);
        if (room)
            value->len = (size_t)(cell_value(*rest, cell, &dialect, room) - room);
    }
    *rest = (struct text){rest->data + cell.next, rest->len - cell.next};
    return cell.stop == STOP_SEPARATOR ? WRITTEN_CELL : WRITTEN_ROW;
}
