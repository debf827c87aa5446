package cridfs.spark;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.Channels;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.Files;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.Util;

/** Reads the end of a view as Parquet. For an indexed table, the mount makes no more than that. */
final class Footer {
    /** The footer's length, and "PAR1". */
    private static final int TAIL_BYTES = 8;

    private Footer() {
    }

    static FileMetaData of(View rows) {
        // A named view may be a stream, which has no end to seek to.
        View view = rows.with("format=parquet", "stream=0");
        try (SeekableByteChannel file = Files.newByteChannel(view.path())) {
            long end = file.size() - TAIL_BYTES;
            byte[] tail = Channels.newInputStream(file.position(end)).readNBytes(TAIL_BYTES);
            file.position(end - ByteBuffer.wrap(tail).order(ByteOrder.LITTLE_ENDIAN).getInt());
            return Util.readFileMetaData(new BufferedInputStream(Channels.newInputStream(file)));
        } catch (IOException e) {
            throw view.failure(e);
        }
    }
}
