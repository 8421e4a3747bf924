package org.dagpool.spark;

import com.codahale.metrics.Timer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.scheduler.Pool;
import org.apache.spark.scheduler.Schedulable;
import org.apache.spark.scheduler.SchedulingMode;
import org.apache.spark.scheduler.TaskSetManager;
import scala.collection.mutable.ArrayBuffer;

/**
 * The root pool's only child, and the parent of all real pools. Spark's own code orders those, so
 * they keep their shares, and this then reorders the stages inside each.
 */
final class OrderingPool extends Pool {
  private final Engine engine;
  private final QueryListener listener;
  private final Fuse fuse;
  private final boolean isShadow;
  private final Timer offerTime;
  private final AtomicLong reordered = new AtomicLong();

  OrderingPool(
      Engine engine, QueryListener listener, Fuse fuse, boolean isShadow, Timer offerTime) {
    super("dagpool", SchedulingMode.FAIR(), 0, 1);
    this.engine = engine;
    this.listener = listener;
    this.fuse = fuse;
    this.isShadow = isShadow;
    this.offerTime = offerTime;
  }

  /** Counts the offers in which another waiting stage came first than in Spark's order. */
  long reordered() { return reordered.get(); }

  /** The root still finds its pools by name. */
  void slipUnder(Pool root) {
    for (Schedulable pool : root.schedulableQueue()) addSchedulable(pool);
    root.schedulableQueue().clear();
    root.schedulableQueue().add(this);
    parent_$eq(root);
  }

  /** Spark would make a pool that it cannot find, with these settings, but beside this one. */
  @Override
  public Schedulable getSchedulableByName(String name) {
    Schedulable pool = schedulableNameToSchedulable().get(name);
    if (pool != null) return pool;
    pool = new Pool(name, SchedulingMode.FIFO(), 0, 1);
    addSchedulable(pool);
    parent().schedulableNameToSchedulable().put(name, pool);
    return pool;
  }

  /** Spark calls this once for each offer, under the scheduler's lock. */
  @Override
  public ArrayBuffer<TaskSetManager> getSortedTaskSetQueue() {
    long start = System.nanoTime();
    ArrayBuffer<TaskSetManager> queue = super.getSortedTaskSetQueue();
    boolean isWhole = fuse.guard(() -> {
      reorder(queue);
      offerTime.update(System.nanoTime() - start, TimeUnit.NANOSECONDS);
    });
    return isWhole ? queue : super.getSortedTaskSetQueue();
  }

  private void reorder(ArrayBuffer<TaskSetManager> queue) {
    List<TaskSetManager> live = new ArrayList<>(queue.length());
    List<TaskSetManager> spent = new ArrayList<>();
    // A pool's stages stand side by side, so its next place is all that it needs.
    Map<Pool, int[]> nextPlace = new IdentityHashMap<>();
    for (int place = 0; place < queue.length(); ++place) {
      TaskSetManager stage = queue.apply(place);
      if (!nextPlace.containsKey(stage.parent())) nextPlace.put(stage.parent(), new int[] {place});
      // A zombie has ended or been cancelled, and launches nothing more.
      (stage.isZombie() || stage.numTasks() == 0 ? spent : live).add(stage);
    }
    List<TaskSetManager> ordered = engine.order(live, listener.slots());
    ordered.addAll(spent);
    TaskSetManager[] arranged = new TaskSetManager[queue.length()];
    for (TaskSetManager stage : ordered) arranged[nextPlace.get(stage.parent())[0]++] = stage;

    if (firstWaiting(live) != firstWaiting(Arrays.asList(arranged))) reordered.incrementAndGet();
    if (isShadow) return;
    for (int place = 0; place < arranged.length; ++place) queue.update(place, arranged[place]);
  }

  private static TaskSetManager firstWaiting(List<TaskSetManager> stages) {
    for (TaskSetManager stage : stages) {
      if (!stage.isZombie() && stage.taskInfos().size() < stage.numTasks()) return stage;
    }
    return null;
  }
}
