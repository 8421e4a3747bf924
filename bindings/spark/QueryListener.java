package org.dagpool.spark;

import java.util.HashMap;
import java.util.Map;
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
  private final Engine engine;
  private final Fuse fuse;
  private final double coresForTask;
  private final Map<String, Integer> slotsByExecutor = new HashMap<>();
  private volatile int slots;

  QueryListener(Engine engine, Fuse fuse, double coresForTask) {
    this.engine = engine;
    this.fuse = fuse;
    this.coresForTask = coresForTask;
  }

  int slots() { return slots; }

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
    fuse.guard(() -> {
      long key = Queries.keyOfJob(job.jobId());
      if (Queries.keyOf(job.properties(), job.jobId()) != key) return;
      engine.begin(key, Queries.fingerprints(Queries.describe(job)));
    });
  }

  // The engine knows no query by the key of a job that is part of a SQL execution.
  @Override
  public void onJobEnd(SparkListenerJobEnd job) {
    fuse.guard(
        () -> engine.end(Queries.keyOfJob(job.jobId()), job.jobResult() == JobSucceeded$.MODULE$));
  }

  @Override
  public void onOtherEvent(SparkListenerEvent event) {
    fuse.guard(() -> {
      if (event instanceof SparkListenerSQLExecutionStart) {
        beginExecution((SparkListenerSQLExecutionStart) event);
      } else if (event instanceof SparkListenerSQLExecutionEnd) {
        SparkListenerSQLExecutionEnd end = (SparkListenerSQLExecutionEnd) event;
        boolean hasSucceeded = end.errorMessage().isEmpty() || end.errorMessage().get().isEmpty();
        engine.end(Queries.keyOfExecution(end.executionId()), hasSucceeded);
      }
    });
  }

  private void beginExecution(SparkListenerSQLExecutionStart start) throws Exception {
    long id = start.executionId();
    boolean isNested =
        start.rootExecutionId().isDefined() && !start.rootExecutionId().get().equals(id);
    if (isNested) return;
    engine.begin(Queries.keyOfExecution(id), Queries.fingerprints(start.physicalPlanDescription()));
  }
}
