import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.*;
import org.apache.spark.sql.connector.catalog.*;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** The Delta tables of spark_catalog under another name, in a catalog that cannot stage a table. AIDP's may be one. */
public class PlainCatalog implements TableCatalog {
  private String name;

  private TableCatalog delta() {
    return (TableCatalog) SparkSession.active().sessionState().catalogManager().catalog("spark_catalog");
  }

  public void initialize(String name, CaseInsensitiveStringMap options) {
    this.name = name;
  }

  public String name() {
    return name;
  }

  public Identifier[] listTables(String[] schema) throws NoSuchNamespaceException {
    return delta().listTables(schema);
  }

  public Table loadTable(Identifier table) throws NoSuchTableException {
    return delta().loadTable(table);
  }

  public Table createTable(Identifier table, StructType columns, Transform[] partitions, Map<String, String> properties)
      throws TableAlreadyExistsException, NoSuchNamespaceException {
    return delta().createTable(table, columns, partitions, properties);
  }

  public Table alterTable(Identifier table, TableChange... changes) throws NoSuchTableException {
    return delta().alterTable(table, changes);
  }

  public boolean dropTable(Identifier table) {
    return delta().dropTable(table);
  }

  public void renameTable(Identifier from, Identifier to) throws NoSuchTableException, TableAlreadyExistsException {
    delta().renameTable(from, to);
  }
}
