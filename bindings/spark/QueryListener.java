package org.dagpool.spark;

import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.scheduler.JobSucceeded$;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart;

/**
 * Tells the engine when queries begin and end, and counts the slots. Events may come late or be
 * lost, which costs knowledge but nothing else, because offers read the scheduler itself.
 */
final class QueryListener extends SparkListener {
  private static final int MOST_EXECUTIONS = 100_000;

  private final Engine engine;
  private final CircuitBreaker breaker;
  private final double coresForTask;
  private final Map<String, Integer> slotsByExecutor = new HashMap<>();
  private volatile int slots;
  // Each SQL execution that is running has its root here.
  private final Map<Long, Long> roots = new ConcurrentHashMap<>();
  private volatile long latestExecution = -1;

  QueryListener(Engine engine, CircuitBreaker breaker, double coresForTask) {
    this.engine = engine;
    this.breaker = breaker;
    this.coresForTask = coresForTask;
  }

  int slots() { return slots; }

  /** A query is a SQL execution, its root where they nest, or else one job. */
  long keyOf(Properties properties, int job) {
    String own = properties == null ? null : properties.getProperty("spark.sql.execution.id");
    String root =
        properties == null ? null : properties.getProperty("spark.sql.execution.root.id", own);
    if (root == null) return Queries.keyOfJob(job);
    long id = Long.parseLong(own == null ? root : own);
    return Queries.keyOfExecution(roots.getOrDefault(id, rootOf(id, Long.parseLong(root))));
  }

  // A thread inherits the root of the execution that made it, and keeps it when that has ended.
  private long rootOf(long id, long named) {
    return named <= latestExecution && !roots.containsKey(named) ? id : named;
  }

  @Override
  public void onExecutorAdded(SparkListenerExecutorAdded event) {
    slotsByExecutor.put(
        event.executorId(), (int) (event.executorInfo().totalCores() / coresForTask));
    countSlots();
  }

  @Override
  public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    slotsByExecutor.remove(event.executorId());
    countSlots();
  }

  private void countSlots() {
    slots = slotsByExecutor.values().stream().mapToInt(Integer::intValue).sum();
  }

  @Override
  public void onJobStart(SparkListenerJobStart job) {
    breaker.guard(() -> {
      long key = Queries.keyOfJob(job.jobId());
      if (keyOf(job.properties(), job.jobId()) != key) return;
      engine.begin(key, Queries.fingerprints(Queries.describe(job)));
    });
  }

  // The engine knows no query by the key of a job that is part of a SQL execution.
  @Override
  public void onJobEnd(SparkListenerJobEnd job) {
    breaker.guard(
        () -> engine.end(Queries.keyOfJob(job.jobId()), job.jobResult() == JobSucceeded$.MODULE$));
  }

  @Override
  public void onOtherEvent(SparkListenerEvent event) {
    breaker.guard(() -> {
      if (event instanceof SparkListenerSQLExecutionStart) {
        beginExecution((SparkListenerSQLExecutionStart) event);
      } else if (event instanceof SparkListenerSQLExecutionEnd) {
        SparkListenerSQLExecutionEnd end = (SparkListenerSQLExecutionEnd) event;
        boolean hasSucceeded = end.errorMessage().isEmpty() || end.errorMessage().get().isEmpty();
        roots.remove(end.executionId());
        engine.end(Queries.keyOfExecution(end.executionId()), hasSucceeded);
      }
    });
  }

  private void beginExecution(SparkListenerSQLExecutionStart start) throws Exception {
    long id = start.executionId();
    long root =
        start.rootExecutionId().isDefined() ? rootOf(id, (Long) start.rootExecutionId().get()) : id;
    // The events of ends may be lost.
    if (roots.size() > MOST_EXECUTIONS)
      roots.keySet().removeIf(old -> old < id - MOST_EXECUTIONS / 2);
    roots.put(id, root);
    latestExecution = Math.max(latestExecution, id);
    if (root != id) return;
    long[] fingerprints = Queries.fingerprints(start.physicalPlanDescription());
    // Each batch of a stream has other offsets, and they would push all else out of the history.
    if (Queries.isMicroBatch(start.description())) fingerprints[0] = fingerprints[1];
    engine.begin(Queries.keyOfExecution(id), fingerprints);
  }
}
