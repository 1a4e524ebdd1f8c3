package busbar.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;

import busbar.harness.Broker.Storage;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.ExtensionContext.Store;

/**
 * Gives one test its brokers and stops them afterwards. If the test fails, it prints what they logged meanwhile.
 * Register it on an instance field.
 */
public final class Brokers implements BeforeEachCallback, AfterEachCallback {
    private static final int AMQPS_PORT = 5671;

    private final List<Broker> own = new CopyOnWriteArrayList<>();
    /** The shared brokers in use, each with the length its log had before this test. */
    private final Map<Broker, Integer> borrowed = new HashMap<>();
    /** Holds the shared brokers and the authority. JUnit closes them when the run ends. */
    private Store wholeRun;

    /** Returns a broker with default settings that other tests use too: choose unique names and never restart it. */
    public Broker shared(Storage storage) throws IOException {
        Broker broker = wholeRun.get(storage, Broker.class);
        if (broker == null) {
            broker = new Broker(storage, "");
            wholeRun.put(storage, broker);
        }
        borrowed.putIfAbsent(broker, broker.stderr().length());
        // Also revives one that died, so that only the test that met the fault fails.
        if (!broker.isRunning()) {
            broker.start();
        }
        return broker;
    }

    /** Starts a broker with a data folder for this test alone, with the given YAML config unless that is empty. */
    public Broker own(String config, String... flags) throws IOException {
        return start(new Broker(Storage.DATA_FOLDER, config).with(flags));
    }

    /** Is like {@link #own}, and this JVM trusts the broker's certificate. */
    public Broker ownTrusted(String config) throws IOException {
        return start(new Broker(Storage.DATA_FOLDER, config).certifiedBy(authority()));
    }

    /** Is like {@link #ownTrusted}, for a client that dials port 5671 whatever it is told. */
    public Broker ownOnAmqpsPort(String config) throws IOException {
        return start(new Broker(Storage.DATA_FOLDER, config).certifiedBy(authority()).at(authority().host(), AMQPS_PORT));
    }

    private Broker start(Broker broker) throws IOException {
        own.add(broker);
        broker.start();
        return broker;
    }

    private Authority authority() throws IOException {
        if (wholeRun.get(Authority.class) == null) {
            wholeRun.put(Authority.class, new Authority());
        }
        return wholeRun.get(Authority.class, Authority.class);
    }

    @Override
    public void beforeEach(ExtensionContext test) {
        wholeRun = test.getRoot().getStore(Namespace.create(Brokers.class));
    }

    @Override
    public void afterEach(ExtensionContext test) throws IOException {
        Map<Broker, Integer> used = new HashMap<>(borrowed);
        own.forEach(broker -> used.put(broker, 0));
        try {
            boolean allRunning = used.keySet().stream().allMatch(Broker::isRunning);
            if (test.getExecutionException().isPresent() || !allRunning) {
                for (Broker broker : used.keySet()) {
                    System.err.printf("--- stderr of busbar at %s during %s: %s%n%s%n", broker.url(),
                            test.getRequiredTestClass().getSimpleName(), test.getDisplayName(),
                            broker.stderr().substring(used.get(broker)));
                }
            }
            assertTrue(allRunning, "busbar exited during the test");
        } finally {
            for (Broker broker : own) {
                broker.close();
            }
        }
    }
}
