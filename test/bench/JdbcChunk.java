import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.util.Arrays;

/**
 * A chunk as JVM batch engines run it: a cursor on one connection, and on a second the writer, which commits with a
 * checkpoint every 500 rows. Prints the milliseconds from opening the cursor to the last commit.
 *
 * <p>Arguments: URL, mode (row, savepoint or batch), reader, then a writer and the reader's columns that it binds.
 * A second writer and its columns are for the rows whose {@code is_reversal} is true.
 */
public class JdbcChunk {
  static final int SLICE = 500;

  record Writer(PreparedStatement statement, int[] columns) {
    static Writer of(Connection connection, String sql, String names, ResultSet rows) throws SQLException {
      String[] list = names.split(",");
      int[] columns = new int[list.length];
      for (int i = 0; i < list.length; i++) columns[i] = rows.findColumn(list[i]);
      return new Writer(connection.prepareStatement(sql), columns);
    }

    void bind(ResultSet rows) throws SQLException {
      for (int i = 0; i < columns.length; i++) statement.setObject(i + 1, rows.getObject(columns[i]));
    }
  }

  public static void main(String[] args) throws SQLException {
    String mode = args[1];
    if (!Arrays.asList("row", "savepoint", "batch").contains(mode)) throw new IllegalArgumentException(mode);
    try (Connection source = DriverManager.getConnection(args[0]);
        Connection target = DriverManager.getConnection(args[0])) {
      source.setAutoCommit(false);
      target.setAutoCommit(false);
      long startedAt = System.nanoTime();
      PreparedStatement reader = source.prepareStatement(args[2]);
      reader.setFetchSize(SLICE);
      ResultSet rows = reader.executeQuery();
      Writer usual = Writer.of(target, args[3], args[4], rows);
      Writer other = args.length > 5 ? Writer.of(target, args[5], args[6], rows) : null;
      int branchColumn = other == null ? 0 : rows.findColumn("is_reversal");
      PreparedStatement checkpoint = target.prepareStatement("update peer_checkpoint set last_key = ?");
      PreparedStatement skip = target.prepareStatement("insert into peer_skip values (?, ?)");

      Writer pending = null;
      for (long handled = 1; rows.next(); handled++) {
        Writer writer = other != null && rows.getBoolean(branchColumn) ? other : usual;
        // Rows keep their order, so a batch ends where the statement changes.
        if (pending != null && pending != writer) pending.statement().executeBatch();
        writer.bind(rows);
        if (mode.equals("batch")) {
          writer.statement().addBatch();
          pending = writer;
        } else if (mode.equals("row")) {
          writer.statement().executeUpdate();
        } else {
          writeOrSkip(target, writer, skip, rows);
        }
        if (handled % SLICE != 0) continue;
        if (pending != null) pending.statement().executeBatch();
        checkpoint.setString(1, rows.getString(1));
        checkpoint.executeUpdate();
        target.commit();
      }
      if (pending != null) pending.statement().executeBatch();
      target.commit();
      System.out.println((System.nanoTime() - startedAt) / 1e6);
    }
  }

  static void writeOrSkip(Connection target, Writer writer, PreparedStatement skip, ResultSet rows)
      throws SQLException {
    Savepoint before = target.setSavepoint();
    try {
      writer.statement().executeUpdate();
      target.releaseSavepoint(before);
    } catch (SQLException failure) {
      target.rollback(before);
      skip.setString(1, rows.getString(1));
      skip.setString(2, failure.getMessage());
      skip.executeUpdate();
    }
  }
}
