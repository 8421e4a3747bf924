package org.dagpool.spark;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.regex.Pattern;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.StageInfo;
import scala.collection.Iterator;

/**
 * Which query a stage belongs to, and how a query is known again. The importer does both in the
 * same way from a log, in spark.py and fingerprints.py.
 */
final class Queries {
  // These differ between two runs of the very same query.
  private static final Pattern IDS =
      Pattern.compile("#[0-9]+|plan_id=[0-9]+|RDD\\[[0-9]+|(?:@|0x)[0-9a-f]+|Lambda\\$[0-9]+");
  private static final Pattern NUMBERS = Pattern.compile("[0-9]+");

  private Queries() {}

  static long keyOfExecution(long id) { return 2 * id; }

  static long keyOfJob(int id) { return 2L * id + 1; }

  /** A query is a SQL execution, its root where they nest, or else one job. */
  static long keyOf(Properties properties, int job) {
    String execution = properties == null ? null
                                          : properties.getProperty("spark.sql.execution.root.id",
                                              properties.getProperty("spark.sql.execution.id"));
    return execution == null ? keyOfJob(job) : keyOfExecution(Long.parseLong(execution));
  }

  /** Returns the hash of a plan or a DAG with its numbers, and the hash without them. */
  static long[] fingerprints(String description) throws NoSuchAlgorithmException {
    String exact = IDS.matcher(description).replaceAll("");
    return new long[] {
        hash("exact " + exact), hash("loose " + NUMBERS.matcher(exact).replaceAll(""))};
  }

  private static long hash(String text) throws NoSuchAlgorithmException {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.wrap(MessageDigest.getInstance("SHA-256").digest(bytes)).getLong();
  }

  /** Returns a line for each stage, with its call site, its tasks and those of its parents. */
  static String describe(SparkListenerJobStart job) {
    Map<Object, StageInfo> byId = new HashMap<>();
    for (Iterator<StageInfo> stages = job.stageInfos().iterator(); stages.hasNext();) {
      StageInfo stage = stages.next();
      byId.put(stage.stageId(), stage);
    }
    List<String> lines = new ArrayList<>();
    for (StageInfo stage : byId.values()) {
      List<Integer> above = new ArrayList<>();
      for (Iterator<Object> ids = stage.parentIds().iterator(); ids.hasNext();) {
        StageInfo parent = byId.get(ids.next());
        if (parent != null) above.add(parent.numTasks());
      }
      Collections.sort(above);
      String marks = String.join("", Collections.nCopies(above.size(), "^"));
      lines.add(stage.name() + "|" + marks + "|" + stage.numTasks() + "|" + above);
    }
    Collections.sort(lines);
    return String.join("\n", lines);
  }
}
