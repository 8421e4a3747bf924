import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** Runs a DAG of stages as one Spark job, whose tasks do nothing but sleep. */
public final class SleepingDag {
  private SleepingDag() {}

  /** A line is a stage: its tasks, the ms of each, and its parents. The last is the only sink. */
  public static void run(JavaSparkContext context, String description) {
    List<JavaPairRDD<Integer, Integer>> stages = new ArrayList<>();
    for (String line : description.split("\n")) {
      String[] numbers = line.split(" ");
      int tasks = Integer.parseInt(numbers[0]);
      long milliseconds = Long.parseLong(numbers[1]);
      JavaPairRDD<Integer, Integer> input = null;
      for (int at = 2; at < numbers.length; ++at) {
        JavaPairRDD<Integer, Integer> shuffled =
            stages.get(Integer.parseInt(numbers[at])).partitionBy(new HashPartitioner(tasks));
        input = input == null ? shuffled : input.union(shuffled);
      }
      if (input == null)
        input = context.parallelizePairs(new ArrayList<Tuple2<Integer, Integer>>(), tasks);
      stages.add(input.mapPartitionsToPair(rows -> {
        Thread.sleep(milliseconds);
        return Collections.<Tuple2<Integer, Integer>>emptyIterator();
      }));
    }
    stages.get(stages.size() - 1).count();
  }
}
