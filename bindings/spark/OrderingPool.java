package org.dagpool.spark;

import com.codahale.metrics.Timer;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.scheduler.Pool;
import org.apache.spark.scheduler.Schedulable;
import org.apache.spark.scheduler.TaskScheduler;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import scala.collection.mutable.ArrayBuffer;

/**
 * Stands in for Spark's root pool, and has that one's children. Spark's own code orders them, in
 * the user's mode and with the user's shares, and the engine then reorders the stages.
 */
final class OrderingPool extends Pool {
  final Timer offerTime = new Timer();
  /** Counts the offers in which another waiting stage came first than in Spark's order. */
  final AtomicLong reordered = new AtomicLong();

  private final Pool root;
  private final Engine engine;
  private final QueryListener listener;
  private final CircuitBreaker breaker;
  private final boolean isShadow;

  OrderingPool(
      Pool root, Engine engine, QueryListener listener, CircuitBreaker breaker, boolean isShadow) {
    super(root.poolName(), root.schedulingMode(), root.minShare(), root.weight());
    this.root = root;
    this.engine = engine;
    this.listener = listener;
    this.breaker = breaker;
    this.isShadow = isShadow;
  }

  /** Spark's builder of pools keeps the real root, and goes on adding stages and pools to it. */
  void standIn(TaskScheduler scheduler) throws ReflectiveOperationException {
    Field field = TaskSchedulerImpl.class.getDeclaredField("rootPool");
    field.setAccessible(true);
    synchronized (scheduler) {
      field.set(scheduler, this);
    }
  }

  @Override
  public ConcurrentLinkedQueue<Schedulable> schedulableQueue() {
    return root.schedulableQueue();
  }

  @Override
  public ConcurrentHashMap<String, Schedulable> schedulableNameToSchedulable() {
    return root.schedulableNameToSchedulable();
  }

  @Override
  public int runningTasks() {
    return root.runningTasks();
  }

  /** Spark calls this once for each offer, under the scheduler's lock. */
  @Override
  public ArrayBuffer<TaskSetManager> getSortedTaskSetQueue() {
    long start = System.nanoTime();
    ArrayBuffer<TaskSetManager> queue = root.getSortedTaskSetQueue();
    breaker.guard(() -> {
      reorder(queue);
      offerTime.update(System.nanoTime() - start, TimeUnit.NANOSECONDS);
    });
    return queue;
  }

  /** Nothing can fail once the queue begins to change. */
  private void reorder(ArrayBuffer<TaskSetManager> queue) {
    List<TaskSetManager> live = new ArrayList<>(queue.length());
    for (int place = 0; place < queue.length(); ++place) {
      if (isLive(queue.apply(place))) live.add(queue.apply(place));
    }
    // Spark's queue leaves out a stage that has launched all its tasks, though they still run.
    Set<TaskSetManager> queued = Collections.newSetFromMap(new IdentityHashMap<>());
    queued.addAll(live);
    addOthers(root, queued, live);

    List<TaskSetManager> ordered = engine.order(live, listener);
    ordered.retainAll(queued);
    if (firstWaiting(live) != firstWaiting(ordered)) reordered.incrementAndGet();
    if (isShadow) return;
    for (int place = 0, next = 0; next < ordered.size(); ++place) {
      if (queued.contains(queue.apply(place))) queue.update(place, ordered.get(next++));
    }
  }

  private static void addOthers(Pool pool, Set<TaskSetManager> queued, List<TaskSetManager> live) {
    for (Schedulable child : pool.schedulableQueue()) {
      if (child instanceof Pool) {
        addOthers((Pool) child, queued, live);
      } else if (!queued.contains(child) && isLive((TaskSetManager) child)) {
        live.add((TaskSetManager) child);
      }
    }
  }

  // A zombie has ended or been cancelled, and launches nothing more.
  private static boolean isLive(TaskSetManager stage) {
    return !stage.isZombie() && stage.numTasks() > 0;
  }

  private static TaskSetManager firstWaiting(List<TaskSetManager> stages) {
    for (TaskSetManager stage : stages) {
      if (stage.taskInfos().size() < stage.numTasks()) return stage;
    }
    return null;
  }
}
