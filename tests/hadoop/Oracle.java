import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.io.BinaryComparable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.*;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.shaded.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.hadoop.util.ReflectionUtils;

/** Runs Hadoop's input layer for oracle.py: a line of JSON in, a line of JSON out. Bytes travel as base64. */
public class Oracle {
  /** Each action uses some of the fields. */
  public static class Request {
    public String action, format, codec, path;
    public Map<String, String> conf = Map.of();
    public Map<String, List<Block>> blocks = Map.of();
    public List<String> pools = List.of();
    public List<byte[]> writes;
    public int numSplits;
    public boolean read;
  }

  public static class Block {
    public long offset, length;
    public String[] hosts, racks;
  }

  static Request request;

  public static void main(String[] arguments) throws IOException {
    PrintStream replies = System.out;
    System.setOut(System.err);
    // Hadoop finds classes by name, and only this loader has the ones in this file.
    Thread.currentThread().setContextClassLoader(Oracle.class.getClassLoader());
    UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser("tests"));
    JobConf base = new JobConf();
    base.setClass("fs.file.impl", PlacedFiles.class, FileSystem.class);
    base.setBoolean("fs.file.impl.disable.cache", true); // A file system reads its block size once.

    ObjectMapper json = new ObjectMapper();
    var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      Map<String, Object> reply;
      try {
        request = json.readValue(line, Request.class);
        JobConf conf = new JobConf(base);
        request.conf.forEach(conf::set);
        reply = Map.of("result", act(conf));
      } catch (Exception error) {
        reply = Map.of("error", error.toString());
      }
      replies.writeBytes(json.writeValueAsBytes(reply));
      replies.println();
      replies.flush();
    }
  }

  static Object act(JobConf conf) throws Exception {
    return switch (request.action) {
      case "plan" -> plan(conf);
      case "compress" -> compress(conf);
      case "time_reading" -> timed(() -> readAll(conf));
      case "time_planning" -> timed(() -> newFormat(conf).getSplits(Job.getInstance(conf)).size());
      default -> throw new IllegalArgumentException(request.action);
    };
  }

  static Object format(JobConf conf) throws ClassNotFoundException {
    return request.pools.isEmpty() ? ReflectionUtils.newInstance(Class.forName(request.format), conf) : new Pooled();
  }

  static InputFormat<?, ?> newFormat(JobConf conf) throws ClassNotFoundException {
    return (InputFormat<?, ?>) format(conf);
  }

  /** For each split: its parts, its hosts, and its records if they are asked for. */
  static List<Object> plan(JobConf conf) throws Exception {
    List<Object> plan = new ArrayList<>();
    if (format(conf) instanceof org.apache.hadoop.mapred.InputFormat<?, ?> format) {
      for (var split : format.getSplits(conf, request.numSplits)) {
        plan.add(List.of(parts(split), split.getLocations(), request.read ? read(format, split, conf) : List.of()));
      }
    } else {
      var format = newFormat(conf);
      for (var split : format.getSplits(Job.getInstance(conf))) {
        plan.add(List.of(parts(split), split.getLocations(), request.read ? read(format, split, conf) : List.of()));
      }
    }
    return plan;
  }

  static List<Object> parts(Object split) {
    if (split instanceof FileSplit one) {
      return List.of(part(one.getPath(), one.getStart(), one.getLength()));
    }
    if (split instanceof org.apache.hadoop.mapred.FileSplit one) {
      return List.of(part(one.getPath(), one.getStart(), one.getLength()));
    }
    var many = (CombineFileSplit) split;
    List<Object> parts = new ArrayList<>();
    for (int i = 0; i < many.getNumPaths(); i++) {
      parts.add(part(many.getPath(i), many.getOffset(i), many.getLength(i)));
    }
    return parts;
  }

  static Object part(Path path, long start, long length) {
    return List.of(path.toUri().getPath(), start, length);
  }

  static <K, V> List<Object> read(
      org.apache.hadoop.mapred.InputFormat<K, V> format, org.apache.hadoop.mapred.InputSplit split, JobConf conf)
      throws IOException {
    List<Object> records = new ArrayList<>();
    try (var reader = format.getRecordReader(split, conf, Reporter.NULL)) {
      K key = reader.createKey();
      V value = reader.createValue();
      while (reader.next(key, value)) {
        records.add(List.of(plain(key), plain(value)));
      }
    }
    return records;
  }

  static List<Object> read(InputFormat<?, ?> format, InputSplit split, JobConf conf) throws Exception {
    List<Object> records = new ArrayList<>();
    try (var reader = open(format, split, conf)) {
      while (reader.nextKeyValue()) {
        records.add(List.of(plain(reader.getCurrentKey()), plain(reader.getCurrentValue())));
      }
    }
    return records;
  }

  static RecordReader<?, ?> open(InputFormat<?, ?> format, InputSplit split, JobConf conf) throws Exception {
    var task = new TaskAttemptContextImpl(conf, new TaskAttemptID());
    var reader = format.createRecordReader(split, task);
    reader.initialize(split, task);
    return reader;
  }

  /** A copy, since readers reuse their keys and values. */
  static Object plain(Object writable) {
    if (writable instanceof BinaryComparable bytes) {
      return Arrays.copyOf(bytes.getBytes(), bytes.getLength());
    }
    return ((LongWritable) writable).get();
  }

  static Object compress(JobConf conf) throws IOException {
    var codec = new CompressionCodecFactory(conf).getCodecByName(request.codec);
    var compressed = new ByteArrayOutputStream();
    try (var out = codec.createOutputStream(compressed)) {
      for (byte[] data : request.writes) {
        out.write(data);
      }
    }
    return compressed.toByteArray();
  }

  /** The number of records, and the last one's key. */
  static Object readAll(JobConf conf) throws Exception {
    var whole = new FileSplit(new Path(request.path), 0, new File(request.path).length(), new String[0]);
    long records = 0, key = 0;
    try (var reader = open(new TextInputFormat(), whole, conf)) {
      while (reader.nextKeyValue()) {
        records++;
        key = ((LongWritable) reader.getCurrentKey()).get();
      }
    }
    return List.of(records, key);
  }

  /** The seconds that the work takes, and its answer. */
  static Object timed(Callable<Object> work) throws Exception {
    long start = System.nanoTime();
    Object answer = work.call();
    return List.of((System.nanoTime() - start) / 1e9, answer);
  }

  /** Pools can only be set in code. Here each takes the files whose names end in one suffix. */
  static class Pooled extends CombineTextInputFormat {
    Pooled() {
      request.pools.forEach(suffix -> createPool(path -> path.getName().endsWith(suffix)));
    }
  }

  /** Local files with no checksums, whose blocks lie where the request says. Host names are mere labels. */
  public static class PlacedFiles extends RawLocalFileSystem {
    @Override
    public BlockLocation[] getFileBlockLocations(FileStatus file, long start, long length) throws IOException {
      List<Block> blocks = request.blocks.get(file.getPath().toUri().getPath());
      if (blocks == null) {
        return super.getFileBlockLocations(file, start, length);
      }
      return blocks.stream().map(PlacedFiles::location).toArray(BlockLocation[]::new);
    }

    static BlockLocation location(Block block) {
      String[] places = new String[block.racks.length];
      Arrays.setAll(places, i -> block.racks[i] + "/" + block.hosts[i]);
      return new BlockLocation(block.hosts, block.hosts, places, block.offset, block.length);
    }
  }
}
