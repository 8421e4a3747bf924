// Writes made_up.lz4, made_up.lzf and made_up.snappy with Spark's own codec classes. Their text is
// `log()` of tests/support/spark_logs.py, which is made up. Run this in tests/, where JARS is the
// folder `jars` of PySpark (4.3.0 wrote the present files):
//
//   python -c "from support.spark_logs import log; print(log().decode(), end='')" |
//     java -cp "$JARS/*" bindings/data/Compress.java bindings/data/made_up

import java.io.FileOutputStream;
import java.io.OutputStream;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.io.*;

class Compress {
  public static void main(String[] arguments) throws Exception {
    // Small blocks give even a short log several. Those of lzf have a fixed size.
    SparkConf settings = new SparkConf()
                             .set("spark.io.compression.lz4.blockSize", "1k")
                             .set("spark.io.compression.snappy.blockSize", "1k");
    Map<String, CompressionCodec> codecs = Map.of("lz4", new LZ4CompressionCodec(settings), "lzf",
        new LZFCompressionCodec(settings), "snappy", new SnappyCompressionCodec(settings));
    byte[] text = System.in.readAllBytes();
    for (var codec : codecs.entrySet()) {
      OutputStream file = new FileOutputStream(arguments[0] + "." + codec.getKey());
      try (OutputStream out = codec.getValue().compressedOutputStream(file)) {
        out.write(text);
      }
    }
  }
}
