package org.dagpool.spark;

import java.util.Timer;
import java.util.TimerTask;

/** Keeps what the engine learns in a file. Trouble with that costs knowledge, and nothing else. */
final class Learnt extends TimerTask {
  private static final long MS_BETWEEN_SAVES = 60_000;

  private final Engine engine;
  private final String file;
  private final Timer timer = new Timer("dagpool-learnt", true);
  private long numSaved; // queries
  private boolean hasWarned;

  Learnt(Engine engine, String file) {
    this.engine = engine;
    this.file = file;
    attempt(() -> engine.recall(file));
    timer.schedule(this, MS_BETWEEN_SAVES, MS_BETWEEN_SAVES);
  }

  @Override
  public synchronized void run() {
    long numEnded = engine.count(Engine.Counter.recognised) + engine.count(Engine.Counter.unknown);
    if (numEnded == numSaved) return;
    attempt(() -> {
      engine.save(file);
      numSaved = numEnded;
    });
  }

  void close() {
    timer.cancel();
    run();
  }

  private void attempt(Runnable work) {
    try {
      work.run();
    } catch (RuntimeException cause) {
      if (hasWarned) return;
      hasWarned = true;
      CircuitBreaker.LOG.warn("dagpool cannot keep what it learns: {}", cause.getMessage());
    }
  }
}
