package org.dagpool.spark;

import com.codahale.metrics.Gauge;
import com.codahale.metrics.MetricRegistry;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.TaskScheduler;
import scala.Tuple2;

/** The plug-in in one application: it reads the settings, and puts the parts in their places. */
final class Installation {
  static final String RUNNING = "spark.dagpool.running";
  static final String DIGEST = "spark.dagpool.digest";
  private static final String MAX_WAIT = "spark.dagpool.maxWait";

  final String policy;
  final String digest;
  private final Properties built = new Properties();
  private final SparkContext context;
  private final CircuitBreaker breaker;
  private final boolean isShadow;
  private final Engine engine;
  private final QueryListener listener;
  private final Learnt learnt; // or null
  private OrderingPool pool;

  Installation(SparkContext context, CircuitBreaker breaker) throws Exception {
    this.context = context;
    this.breaker = breaker;
    try (InputStream stream = Installation.class.getResourceAsStream("build.properties")) {
      built.load(stream);
    }
    checkVersion(context.version());
    SparkConf conf = context.getConf();
    checkKeys(conf);
    isShadow = conf.getBoolean("spark.dagpool.shadow", false);
    String folder = conf.get("spark.dagpool.folder");
    digest = digestOf(folder, "policy.json", "model.safetensors", "history.json");
    // The jar knows the name only of the policy that it was written with.
    boolean isOwn =
        digestOf(folder, "policy.json", "model.safetensors").equals(built.getProperty("digest"));
    policy = isOwn ? built.getProperty("policy") : "unnamed";
    boolean waitsForEver = conf.get(MAX_WAIT, "never").trim().equalsIgnoreCase("never");
    engine = new Engine(folder, waitsForEver ? -1 : timeOf(conf, MAX_WAIT),
        timeOf(conf, "spark.dagpool.shareWindow"));
    String file = conf.get("spark.dagpool.learnt", "");
    learnt = file.isEmpty() ? null : new Learnt(engine, file);
    listener = new QueryListener(engine, breaker, conf.getDouble("spark.task.cpus", 1));
    // In a queue of its own, no slow listener holds its events up.
    context.listenerBus().addToQueue(listener, "dagpool");
  }

  // A replay tells by this whether a folder is the one that ran. policy.py computes the same.
  private static String digestOf(String folder, String... names) throws Exception {
    MessageDigest sum = MessageDigest.getInstance("SHA-256");
    for (String name : names) {
      Path file = Paths.get(folder, name);
      if (Files.isRegularFile(file)) sum.update(Files.readAllBytes(file));
    }
    return String.format("%016x", ByteBuffer.wrap(sum.digest()).getLong());
  }

  // With a misspelt `shadow`, it would change the order of a cluster that was only to be watched.
  private static void checkKeys(SparkConf conf) {
    List<String> known = Arrays.asList("folder", "learnt", "maxWait", "shadow", "shareWindow");
    for (Tuple2<String, String> setting : conf.getAllWithPrefix("spark.dagpool.")) {
      String key = "spark.dagpool." + setting._1();
      if (known.contains(setting._1()) || key.equals(RUNNING) || key.equals(DIGEST)) continue;
      throw new IllegalArgumentException(key + " is not one of its settings, which are " + known);
    }
  }

  /** Returns ms. A bare number is in seconds, as for `dagpool deploy`. */
  private static long timeOf(SparkConf conf, String key) {
    String given = conf.get(key, "0").trim();
    return given.matches("[0-9]+") ? 1000 * Long.parseLong(given) : conf.getTimeAsMs(key);
  }

  // The scheduler's classes are Spark's own affair, and may change with any minor version.
  private void checkVersion(String running) {
    String series = built.getProperty("spark");
    if (!running.startsWith(series + ".")) {
      throw new IllegalStateException("the jar was built for Spark " + series + ", and this is "
          + running + ": run dagpool deploy with this Spark");
    }
  }

  void takeOver(MetricRegistry metrics) throws ReflectiveOperationException {
    TaskScheduler scheduler = context.taskScheduler();
    for (Engine.Counter counter : Engine.Counter.values()) {
      metrics.register(counter.name(), (Gauge<Long>) () -> engine.count(counter));
    }
    pool = new OrderingPool(scheduler.rootPool(), engine, listener, breaker, isShadow);
    metrics.register("offerTime", pool.offerTime);
    metrics.register("reordered", (Gauge<Long>) pool.reordered::get);
    pool.standIn(scheduler);
    SparkConf conf = context.getConf();
    CircuitBreaker.LOG.warn("dagpool {}, with the policy in {} and a maxWait of {}",
        isShadow ? "runs in shadow mode" : "orders the stages of this application",
        conf.get("spark.dagpool.folder"), conf.get(MAX_WAIT, "never"));
  }

  void close() {
    StringBuilder counts = new StringBuilder();
    for (Engine.Counter counter : Engine.Counter.values()) {
      counts.append(' ').append(counter).append('=').append(engine.count(counter));
    }
    if (pool != null) {
      long micros = Math.round(pool.offerTime.getSnapshot().get99thPercentile() / 1000);
      counts.append(" reordered=").append(pool.reordered).append(" offerMicrosP99=").append(micros);
    }
    breaker.guard(() -> CircuitBreaker.LOG.warn("dagpool's counters:{}", counts));
    if (learnt != null) breaker.guard(learnt::close);
    engine.close();
  }
}
