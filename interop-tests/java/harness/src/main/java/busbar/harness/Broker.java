package busbar.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.ProcessBuilder.Redirect;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** One {@code busbar serve} process on loopback. A restart keeps its port and its data folder. */
public final class Broker implements AutoCloseable {
    /** Where the broker keeps its messages. */
    public enum Storage { DATA_FOLDER, MEMORY }

    private static final String LISTENING = "listening on ";
    private static final String CONNECTION_STRING = "Service Bus connection string: ";
    private static final String READY = "busbar is ready";
    private static final int START_STOP_SECONDS = 20;

    static {
        // Covers a run that is interrupted before its brokers are closed.
        Runtime.getRuntime().addShutdownHook(
                new Thread(() -> ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly)));
    }

    private final Path folder;
    private final Path log;
    private final List<String> flags = new ArrayList<>();
    private volatile Process process;
    private String host = "127.0.0.1";
    private volatile int port;
    private volatile String connectionString;

    /** Prepares a broker without starting it. An empty config means no config file. */
    Broker(Storage storage, String config) throws IOException {
        folder = Files.createTempDirectory("busbar-interop-");
        log = Files.createFile(folder.resolve("stderr.log"));
        flags.addAll(storage == Storage.MEMORY ? List.of("--memory") : List.of("--data", folder.resolve("data").toString()));
        if (!config.isEmpty()) {
            flags.addAll(List.of("--config", Files.writeString(folder.resolve("busbar.yaml"), config).toString()));
        }
    }

    /** Makes the broker take its certificate from the authority. */
    Broker certifiedBy(Authority authority) {
        flags.addAll(List.of("--tls-dir", authority.folder().toString()));
        return this;
    }

    /** Gives {@code busbar serve} further flags. */
    Broker with(String... more) {
        flags.addAll(List.of(more));
        return this;
    }

    /** What a command printed, and how it ended. */
    public record Outcome(int status, String stdout, String stderr) {}

    /** Runs a command of the binary against this broker. */
    public Outcome command(String... arguments) throws IOException {
        ProcessBuilder command = busbar(arguments);
        command.command().addAll(List.of("--url", url()));
        return finish(command.start(), "");
    }

    /** Makes the broker listen there, instead of on a free port. */
    Broker at(String host, int port) {
        this.host = host;
        this.port = port;
        return this;
    }

    /** Returns what {@code busbar hash-password} prints for the password. */
    public static String hashPassword(String password) throws IOException {
        return run(password + "\n", "hash-password").strip();
    }

    /** Runs a command of the binary to its end, and returns what it printed. */
    static String run(String input, String... arguments) throws IOException {
        Outcome outcome = finish(busbar(arguments).start(), input);
        if (outcome.status() != 0) {
            throw new IOException("busbar " + arguments[0] + " failed: " + outcome.stderr());
        }
        return outcome.stdout();
    }

    private static Outcome finish(Process command, String input) throws IOException {
        try (OutputStream stdin = command.getOutputStream()) {
            stdin.write(input.getBytes(UTF_8));
        }
        String stdout = new String(command.getInputStream().readAllBytes(), UTF_8);
        String stderr = new String(command.getErrorStream().readAllBytes(), UTF_8);
        return new Outcome(command.onExit().join().exitValue(), stdout, stderr);
    }

    private static ProcessBuilder busbar(String... arguments) {
        String binary = System.getProperty("busbar.bin", "");
        if (!Path.of(binary).isAbsolute()) {
            throw new IllegalStateException("name the binary to test with -Dbusbar.bin=/absolute/path/to/busbar");
        }
        ProcessBuilder builder = new ProcessBuilder(binary);
        builder.command().addAll(List.of(arguments));
        // The developer's own settings would act as flags.
        builder.environment().keySet().removeIf(name -> name.startsWith("BUSBAR_"));
        return builder;
    }

    /** Starts the process and returns once it serves. */
    public void start() throws IOException {
        ProcessBuilder serve = busbar("serve", "--listen", host + ":" + port);
        serve.command().addAll(flags);
        process = serve.redirectError(Redirect.appendTo(log.toFile())).start();

        // Killing a broker that hangs is what ends the read below.
        CompletableFuture<Void> watchdog = CompletableFuture.runAsync(
                process::destroyForcibly, CompletableFuture.delayedExecutor(START_STOP_SECONDS, SECONDS));
        BufferedReader stdout = process.inputReader(UTF_8);
        for (String line = stdout.readLine(); !READY.equals(line); line = stdout.readLine()) {
            if (line == null) {
                throw new IOException("busbar did not become ready:\n" + stderr());
            }
            if (line.startsWith(LISTENING)) {
                port = URI.create(line.substring(LISTENING.length())).getPort();
            } else if (line.startsWith(CONNECTION_STRING)) {
                connectionString = line.substring(CONNECTION_STRING.length());
            }
        }
        watchdog.cancel(false);
    }

    /** Ends the process as {@code kill -9} does. */
    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    /** Kills the process and starts it again. */
    public void crashAndRestart() throws IOException {
        kill();
        start();
    }

    /** Sends SIGTERM, expects a clean exit, and starts the process again. */
    public void stopAndRestart() throws IOException, InterruptedException {
        process.destroy();
        if (!process.waitFor(START_STOP_SECONDS, SECONDS) || process.exitValue() != 0) {
            throw new IOException("busbar did not stop cleanly on SIGTERM: " + process);
        }
        start();
    }

    /** Returns the port that the broker chose at its first start. */
    public int port() {
        return port;
    }

    /** Returns the address to give a client. */
    public String url() {
        return "amqp://" + host + ":" + port;
    }

    /** Returns the Service Bus connection string that the broker printed. */
    public String connectionString() {
        return connectionString;
    }

    boolean isRunning() {
        return process != null && process.isAlive();
    }

    /** Returns all that the broker has logged, across restarts. */
    String stderr() throws IOException {
        return new String(Files.readAllBytes(log), UTF_8);
    }

    /** Kills the process and deletes its files. */
    @Override
    public void close() throws IOException {
        if (process != null) {
            kill();
        }
        delete(folder);
    }

    static void delete(Path folder) throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(file);
            }
        }
    }
}
