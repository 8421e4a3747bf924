import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/** Stands for a user's plug-in, in a jar of its own. It says where it has been loaded. */
public final class OwnPlugin implements SparkPlugin {
  @Override
  public DriverPlugin driverPlugin() {
    System.err.println("OwnPlugin is in the driver");
    return null;
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    System.err.println("OwnPlugin is in an executor");
    return null;
  }
}
