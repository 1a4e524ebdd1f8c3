package orders;

import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.BooleanSupplier;
import orders.OrderService.Order;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** Takes a version of the service through a day's work. Slow things take no real time: the broker's clock is moved instead. */
public final class WorkingDay {
    static final Duration TIME_TO_PACK = Duration.ofSeconds(20);
    static final Duration TIME_TO_PAY = Duration.ofMinutes(10);
    private static final Duration LUNCH = Duration.ofMinutes(30);
    private static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final int MORNING_ORDERS = 6;

    private final String url;
    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final Map<String, Integer> done = new ConcurrentSkipListMap<>();

    private WorkingDay(String url) {
        this.url = url;
    }

    public static void main(String[] arguments) throws InterruptedException {
        var versions = Map.of("legacy", LegacyOrderService.class, "corrected", CorrectedOrderService.class);
        if (arguments.length != 1 || !versions.containsKey(arguments[0])) {
            throw new IllegalArgumentException("add -Dexec.args=legacy or -Dexec.args=corrected");
        }
        System.out.println(run(versions.get(arguments[0]), System.getProperty("busbar.url", "amqp://localhost:5672")));
    }

    /** Returns how often each thing was done. */
    public static Map<String, Integer> run(Class<? extends OrderService> version, String url) throws InterruptedException {
        WorkingDay day = new WorkingDay(url);
        try (var spring = new AnnotationConfigApplicationContext()) {
            spring.registerBean(WorkingDay.class, () -> day);
            spring.register(version);
            spring.refresh();
            day.work(spring.getBean(OrderService.class), spring.getBean(JmsListenerEndpointRegistry.class));
        }
        return day.done;
    }

    private void work(OrderService service, JmsListenerEndpointRegistry listeners) throws InterruptedException {
        service.importCatalogue(250);
        for (String id : listeners.getListenerContainerIds()) {
            if (!id.equals(OrderService.PACKER)) {
                var listener = (DefaultMessageListenerContainer) listeners.getListenerContainer(id);
                listener.start();
                await("a listener on " + listener.getDestinationName(), listener::isRegisteredWithDestination);
            }
        }

        service.announceStock("our chairs");
        service.supplierAnnouncesStock("tables");
        service.place(new Order("order-0", "customer-0", "US-TX", false)); // for another continent's listener
        for (int i = 1; i <= MORNING_ORDERS; i++) {
            service.place(new Order("order-" + i, "customer-" + i % 2, "EU-FR", i == 3));
        }
        await("heard of tables", 1);
        await("accepted", MORNING_ORDERS);
        await("billed", MORNING_ORDERS);
        listeners.getListenerContainer(OrderService.PACKER).start();
        await("packed", MORNING_ORDERS);
        if (done.containsKey("reminded")) {
            throw new IllegalStateException("a reminder came early");
        }

        pass(LUNCH);
        await("reminded", MORNING_ORDERS);
        service.place(new Order("order-7", "customer-1", "EU-DE", false));
        await("accepted", MORNING_ORDERS + 1);
        await("billed", MORNING_ORDERS + 1);
        await("packed", MORNING_ORDERS + 1);
    }

    String url() {
        return url;
    }

    /** Commits before it counts, so that the clock is not moved under a message that is still locked. */
    void commit(Session session, String what) throws JMSException {
        session.commit();
        done.merge(what, 1, Integer::sum);
    }

    /** Moves the broker's clock. */
    void pass(Duration time) {
        HttpRequest request = HttpRequest.newBuilder(URI.create(url.replaceFirst("^amqp", "http") + "/api/test/clock"))
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString("{\"advance\": \"" + time.toSeconds() + "s\"}"))
                .build();
        try {
            HttpResponse<String> response = http.send(request, HttpResponse.BodyHandlers.ofString());
            if (response.statusCode() >= 300) {
                throw new IOException(response.body());
            }
        } catch (IOException | InterruptedException e) {
            throw new IllegalStateException("cannot move the broker's clock; was it started with --test-controls?", e);
        }
    }

    private void await(String what, int times) throws InterruptedException {
        await(what + " " + times, () -> done.getOrDefault(what, 0) >= times);
    }

    private void await(String what, BooleanSupplier happened) throws InterruptedException {
        for (long start = System.nanoTime(); !happened.getAsBoolean(); Thread.sleep(5)) {
            if (System.nanoTime() - start > PATIENCE.toNanos()) {
                throw new IllegalStateException("gave up waiting for " + what + ", with " + done);
            }
        }
    }
}
