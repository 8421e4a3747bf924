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
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.StageInfo;
import scala.collection.Iterator;

/**
 * The keys of queries, and how a query is known again. The importer does that in the same way
 * from a log, and its fingerprints.py gives the reasons.
 */
final class Queries {
  // These differ between two runs of the very same query.
  private static final Pattern IDS =
      Pattern.compile("#[0-9]+|plan_id=[0-9]+|RDD\\[[0-9]+|(?:@|0x)[0-9a-f]+|Lambda\\$[0-9]+");
  private static final Pattern NUMBERS = Pattern.compile("[0-9]+");
  private static final Pattern OUTLINE = Pattern.compile(
      "^[^A-Za-z]*[A-Za-z]+|(?<=Scan) [^\\[(#]*|(?<![A-Za-z0-9_])[A-Za-z0-9_]+(?=#[0-9])");
  private static final Pattern COLUMN = Pattern.compile("#[0-9]");
  private static final Pattern FILTERS = Pattern.compile("[Ff]ilters");

  private Queries() {}

  static long keyOfExecution(long id) { return 2 * id; }

  static long keyOfJob(int id) { return 2L * id + 1; }

  static boolean isBroadcast(Properties properties) {
    return properties != null
        && properties.getProperty("spark.job.tags", "").contains("broadcast exchange (runId");
  }

  static boolean isMicroBatch(String description) {
    return description != null && description.contains("\nrunId = ")
        && description.contains("\nbatch = ");
  }

  /** Returns the hash of a plan or a DAG with its constants, and the hash without them. */
  static long[] fingerprints(String description) throws NoSuchAlgorithmException {
    List<String> outline = new ArrayList<>();
    for (String line : description.split("\n", -1)) outline.add(withoutTexts(line));
    String loose =
        NUMBERS.matcher(IDS.matcher(String.join("\n", outline)).replaceAll("")).replaceAll("");
    String exact = IDS.matcher(description).replaceAll("");
    return new long[] {hash("exact " + exact), hash("loose " + loose)};
  }

  private static String withoutTexts(String line) {
    if (!COLUMN.matcher(line).find()) return FILTERS.split(line, 2)[0];
    Set<String> words = new TreeSet<>();
    for (Matcher found = OUTLINE.matcher(line); found.find();) words.add(found.group());
    return String.join(" ", words);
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
