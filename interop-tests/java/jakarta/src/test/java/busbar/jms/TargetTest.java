package busbar.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import busbar.harness.Broker.Outcome;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import orders.CorrectedOrderService;
import orders.LegacyOrderService;
import orders.WorkingDay;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.springframework.jms.JmsException;

/** Qpid JMS under a migration target, and examples/order-service. */
class TargetTest extends JmsTest {
    private static final Map<String, Integer> A_DAYS_WORK = Map.of("accepted", 7, "billed", 7, "packed", 7, "reminded", 6, "heard of tables", 1);
    private static final Pattern FINDING = Pattern.compile("\"check\": \"(.*)\",\\s+\"client\": \"(.*)\",\\s+(?:\"destination\": \"(.*)\",)?");

    private void enforce(String target, String config) throws IOException {
        useOwnBroker(config, "--test-controls", "--target", target, "--enforce");
    }

    private void advance(String time) throws IOException {
        Outcome moved = broker().command("test", "advance", time);
        assertEquals(0, moved.status(), moved.stderr());
    }

    /** Compares all the findings with lines of "check destination", and checks the exit status. */
    private void assertFindings(String client, String... expected) throws IOException {
        Outcome report = broker().command("migrate", "report", "--format", "json");
        Set<String> found = FINDING.matcher(report.stdout()).results()
                .peek(finding -> assertEquals(client, finding.group(2)))
                .map(finding -> finding.group(1) + " " + finding.group(3))
                .collect(Collectors.toSet());
        assertEquals(Set.of(expected), found, report.stdout());
        assertEquals(expected.length == 0 ? 0 : 1, report.status(), report.stderr());
    }

    private void assertFindingsOfQpid(String... expected) throws IOException {
        assertFindings("QpidJMS at 127.0.0.1", expected);
    }

    private static void assertRefused(String check, Executable use) {
        StringBuilder causes = new StringBuilder();
        for (Throwable cause = assertThrows(Exception.class, use); cause != null; cause = cause.getCause()) {
            causes.append(cause).append('\n');
        }
        assertTrue(causes.indexOf("the check " + check + " failed") >= 0, causes.toString());
    }

    @Test
    @DisplayName("The report finds each of the legacy order service's habits, and nothing else")
    void legacyServiceIsReported() throws Exception {
        useOwnBroker("", "--test-controls", "--target", "servicebus-premium");

        assertEquals(A_DAYS_WORK, WorkingDay.run(LegacyOrderService.class, broker().url()));

        assertFindings("order-service",
                "transaction-size catalogue",
                "priority orders", "message-group orders", "selector-keyword orders",
                "composite-destination warehouse,audit", "virtual-topic Consumer.Billing.VirtualTopic.Orders",
                "large-message invoices", "legacy-delay payment reminders", "entity-name payment reminders",
                "destination-options warehouse?consumer.exclusive=true", "lock-expiry warehouse",
                "wildcard stock.>", "no-local stock.>",
                "idle-producer catalogue", "idle-producer orders", "idle-producer stock.shop");
    }

    @Test
    void legacyServiceFailsWhenEnforced() throws Exception {
        enforce("servicebus-premium", "");

        assertThrows(JmsException.class, () -> WorkingDay.run(LegacyOrderService.class, broker().url()));

        assertFindings("order-service", "transaction-size catalogue");
        assertEmpty(new JmsQueue("catalogue"));
    }

    @Test
    @DisplayName("The corrected order service does the same work when enforced, with a clean report")
    void correctedServicePasses() throws Exception {
        enforce("servicebus-premium", Files.readString(Path.of(System.getProperty("examples.dir"), "order-service", "busbar.yaml")));

        assertEquals(A_DAYS_WORK, WorkingDay.run(CorrectedOrderService.class, broker().url()));

        assertFindings("order-service");
    }

    @Test
    void producerIsDetachedAfterTenIdleMinutes() throws Exception {
        enforce("servicebus-premium", "");
        Session session = session();
        MessageProducer producer = session.createProducer(queue);
        TemporaryQueue replies = session.createTemporaryQueue();

        advance("10m");

        assertThrows(JMSException.class, () -> producer.send(session.createTextMessage("late")));
        assertFindingsOfQpid("idle-producer " + queue.getQueueName());
        send(session, replies, "still there");
        expect(session.createConsumer(replies), "still there");
        assertEmpty(queue);
    }

    @Test
    void commitFailsOnceTheLockHasExpired() throws Exception {
        enforce("servicebus-premium", "");
        send(queue, "slow");
        Session session = connect(NO_PREFETCH).createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        expectDelivery(consumer, "slow", 1);
        session.rollback(); // which gives the message back at once
        expectDelivery(consumer, "slow", 2);

        advance("1m");

        assertThrows(TransactionRolledBackException.class, session::commit);
        expectDelivery(consumer, "slow", 3);
        session.commit();
        assertEmpty(queue);
        assertFindingsOfQpid("lock-expiry " + queue.getQueueName());
    }

    @Test
    void transactionTimesOut() throws Exception {
        enforce("servicebus-premium", "");
        Session session = connect(SYNC_SENDS).createSession(Session.SESSION_TRANSACTED);
        send(session, queue, "too slow");

        advance("2m");

        assertRefused("transaction-timeout", session::commit);
        send(session, queue, "in time");
        session.commit();
        assertHolds(queue, "in time");
    }

    @Test
    void noLocalIsIgnored() throws Exception {
        enforce("servicebus-premium", "");
        Session session = session();
        MessageConsumer consumer = session.createConsumer(topic, null, true);

        send(session, topic, "my own");

        expect(consumer, "my own");
    }

    @Test
    void standardHasOnlyQueuesAndDeclaredSubscriptions() throws Exception {
        enforce("servicebus-standard", "queues: [{name: q}]\ntopics: [{name: t, subscriptions: [{name: s}]}]\n");
        Connection connection = connect();
        Session producing = connection.createSession();
        Session consuming = connection.createSession();
        send(producing, producing.createTopic("t"), "news");
        try (MessageConsumer consumer = consuming.createConsumer(new JmsQueue("t/Subscriptions/s"))) {
            expect(consumer, "news");
        }
        assertFindingsOfQpid();

        assertRefused("browser", () -> browse(consuming, new JmsQueue("q"), null));
        assertRefused("temporary-destination", consuming::createTemporaryQueue);
        assertRefused("topic-subscriber", () -> consuming.createSharedDurableConsumer(consuming.createTopic("t"), "other"));
        assertRefused("undeclared-entity", () -> producing.createProducer(queue));
        assertRefused("delivery-delay", () -> {
            MessageProducer producer = producing.createProducer(new JmsQueue("q"));
            producer.setDeliveryDelay(ONE_HOUR_MS);
            producer.send(producing.createMessage());
        });
    }
}
