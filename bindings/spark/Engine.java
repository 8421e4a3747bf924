package org.dagpool.spark;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.spark.scheduler.Pool;
import org.apache.spark.scheduler.TaskSetManager;

/** dagpool's C++ engine, through jni.cpp. Once it is closed, it leaves every order as it is. */
final class Engine {
  /** These are in the order of LiveDriver::Counter, and have the names of their metrics. */
  enum Counter { offers, rounds, owed, recognised, unknown, liveQueries, historySize }

  private static boolean isLoaded;

  private final long start = System.nanoTime();
  private final long[] counts = new long[Counter.values().length]; // They outlast the engine.
  private long engine;

  Engine(String folder, long maxWait, long shareWindow) throws IOException {
    loadLibrary();
    engine = createWith(folder);
    check(load(engine, maxWait, shareWindow));
  }

  private static long createWith(String path) {
    long own = create();
    if (own == 0) throw new IllegalStateException("there is no memory for the engine");
    for (byte each : path.getBytes(StandardCharsets.UTF_8)) check(own, putText(own, each));
    return own;
  }

  /** Adds what the file holds to the history. Nothing else uses the engine yet. */
  void recall(String file) {
    long reader = createWith(file);
    try {
      check(reader, recall(reader, engine));
    } finally {
      destroy(reader);
    }
  }

  /** Adds the history to the file. Offers wait only while it is copied. */
  void save(String file) {
    long writer = createWith(file);
    try {
      synchronized (this) {
        if (engine == 0) return;
        check(writer, copyHistory(writer, engine));
      }
      check(writer, saveHistory(writer));
    } finally {
      destroy(writer);
    }
  }

  private static synchronized void loadLibrary() throws IOException {
    if (isLoaded) return;
    String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    try (
        InputStream library = Engine.class.getResourceAsStream(platform + "/libdagpool_spark.so")) {
      if (library == null) throw new IOException("the jar has no library for " + platform);
      Path folder = Files.createTempDirectory("dagpool");
      Path file = folder.resolve("libdagpool_spark.so");
      try {
        Files.copy(library, file);
        System.load(file.toString());
      } finally {
        Files.deleteIfExists(file);
        Files.delete(folder);
      }
    }
    isLoaded = true;
  }

  synchronized void begin(long query, long[] fingerprints) {
    if (engine != 0) check(beginQuery(engine, query, fingerprints[0], fingerprints[1], now()));
  }

  synchronized void end(long query, boolean hasSucceeded) {
    if (engine != 0) check(endQuery(engine, query, hasSucceeded, now()));
  }

  /** The caller holds the scheduler's lock, which keeps the stages' counts still. */
  synchronized List<TaskSetManager> order(List<TaskSetManager> stages, QueryListener listener) {
    if (engine == 0) return new ArrayList<>(stages);
    int slots = listener.slots();
    for (TaskSetManager stage : stages) {
      // A task set's priority is its job's id.
      Properties properties = stage.taskSet().properties();
      long query = listener.keyOf(properties, stage.priority());
      Pool pool = stage.parent();
      long poolKey = (long) System.identityHashCode(pool) << 32 ^ pool.name().hashCode();
      int launched = stage.taskInfos().size();
      int running = stage.runningTasks();
      // Failed tasks and lost output take further attempts. Counting those takes a pass over the
      // stage, so it waits until more have ended without success than there are slots.
      boolean mayRepeat = launched - running - stage.tasksSuccessful() > Math.max(slots, 1);
      int attempts = Math.max(stage.numTasks(), mayRepeat ? launched + numPending(stage) : 0);
      check(addTaskSet(engine, query, stage.stageId(), attempts, launched, running, poolKey,
          Math.max(pool.weight(), 1), pool.minShare(), Queries.isBroadcast(properties)));
    }
    check(offer(engine, slots, now()));
    List<TaskSetManager> ordered = new ArrayList<>(stages.size());
    while (ordered.size() < stages.size())
      ordered.add(stages.get(positionAt(engine, ordered.size())));
    return ordered;
  }

  /** Spark counts a success late, but the task keeps its running copy meanwhile. */
  private static int numPending(TaskSetManager stage) {
    int count = 0;
    for (int task = 0; task < stage.numTasks(); ++task) {
      if (!stage.successful()[task] && stage.copiesRunning()[task] == 0) ++count;
    }
    return count;
  }

  synchronized long count(Counter counter) {
    if (engine != 0) counts[counter.ordinal()] = count(engine, counter.ordinal());
    return counts[counter.ordinal()];
  }

  synchronized void close() {
    destroy(engine);
    engine = 0;
  }

  private long now() { return (System.nanoTime() - start) / 1_000_000; }

  private void check(boolean hasWorked) { check(engine, hasWorked); }

  private static void check(long engine, boolean hasWorked) {
    if (hasWorked) return;
    ByteArrayOutputStream message = new ByteArrayOutputStream();
    for (int next; (next = textAt(engine, message.size())) >= 0;) message.write(next);
    throw new IllegalStateException(new String(message.toByteArray(), StandardCharsets.UTF_8));
  }

  private static native long create();
  private static native void destroy(long engine);
  private static native boolean putText(long engine, byte next);
  private static native int textAt(long engine, int index);
  private static native boolean load(long engine, long maxWait, long shareWindow);
  private static native boolean recall(long reader, long engine);
  private static native boolean copyHistory(long writer, long engine);
  private static native boolean saveHistory(long writer);
  private static native boolean beginQuery(long engine, long key, long exact, long loose, long now);
  private static native boolean endQuery(long engine, long key, boolean hasSucceeded, long now);
  private static native boolean addTaskSet(long engine, long query, int stage, int numTasks,
      int launched, int running, long pool, int weight, int minShare, boolean isBroadcast);
  private static native boolean offer(long engine, int slots, long now);
  private static native int positionAt(long engine, int rank);
  private static native long count(long engine, int counter);
}
