import java.io.File;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.SparkSession;

/** An application in Java, as cluster mode needs. It runs queries, each once its file is there. */
public final class TwoClients {
  private TwoClients() {}

  /** The arguments are pairs of a file and a query. */
  public static void main(String[] arguments) throws InterruptedException {
    SparkSession spark = SparkSession.builder().getOrCreate();
    List<Thread> clients = new ArrayList<>();
    for (int at = 0; at < arguments.length; at += 2) {
      while (!new File(arguments[at]).exists()) Thread.sleep(20);
      String query = arguments[at + 1];
      clients.add(new Thread(() -> spark.sql(query).collectAsList()));
      clients.get(clients.size() - 1).start();
    }
    for (Thread client : clients) client.join();
    spark.stop();
  }
}
