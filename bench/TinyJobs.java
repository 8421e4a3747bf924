import com.codahale.metrics.MetricRegistry;
import java.util.Collections;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.api.java.JavaSparkContext;

/** Keeps a number of Spark jobs live, each of which has a fingerprint of its own. */
public final class TinyJobs {
  private static final AtomicInteger named = new AtomicInteger();

  private TinyJobs() {}

  public static void run(JavaSparkContext context, int jobs, int atOnce, int tasks, int taskMs)
      throws Exception {
    ExecutorService callers = Executors.newFixedThreadPool(atOnce);
    try {
      for (Future<Object> call : callers.invokeAll(
               Collections.nCopies(jobs, Executors.callable(() -> job(context, tasks, taskMs))))) {
        call.get();
      }
    } finally {
      callers.shutdown();
    }
  }

  public static MetricRegistry pluginMetrics(JavaSparkContext context) {
    String source = "plugin.org.dagpool.spark.DagpoolPlugin";
    return context.sc().env().metricsSystem().getSourcesByName(source).head().metricRegistry();
  }

  private static void job(JavaSparkContext context, int tasks, int taskMs) {
    // The name has letters only, because a loose fingerprint drops digits.
    StringBuilder name = new StringBuilder();
    for (int rest = named.incrementAndGet(); rest > 0; rest /= 26) {
      name.append((char) ('a' + rest % 26));
    }
    context.setCallSite(name.toString());
    context.parallelize(Collections.nCopies(tasks, taskMs), tasks).foreach(Thread::sleep);
  }
}
