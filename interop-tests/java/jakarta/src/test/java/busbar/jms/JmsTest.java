package busbar.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import busbar.harness.Broker;
import busbar.harness.Broker.Storage;
import busbar.harness.BrokerTest;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/**
 * What the tests share: a broker, destinations that no other test uses, and short ways to send and expect text.
 *
 * <p>A number in front of a display name identifies one of the 60 JMS rules that the README indexes.
 */
abstract class JmsTest extends BrokerTest {
    static final long ONE_HOUR_MS = 3_600_000;
    static final String NO_PREFETCH = "jms.prefetchPolicy.all=0";
    /** Makes non-persistent and transacted sends wait for the broker too. */
    static final String SYNC_SENDS = "jms.forceSyncSend=true";

    /** Unique to this test. Serves as a client ID or a subscription name. */
    final String name = "t" + UUID.randomUUID();
    final Queue queue = new JmsQueue(name + ".queue");
    final Queue otherQueue = new JmsQueue(name + ".other-queue");
    final Topic topic = new JmsTopic(name + ".topic");
    final Topic otherTopic = new JmsTopic(name + ".other-topic");

    private Broker broker;
    private Session sendingSession;

    /** Returns this test's broker, which is the shared one with a data folder unless the test chose another. */
    Broker broker() throws IOException {
        if (broker == null) {
            useSharedBroker(Storage.DATA_FOLDER);
        }
        return broker;
    }

    void useSharedBroker(Storage storage) throws IOException {
        broker = brokers.shared(storage);
    }

    void useOwnBroker() throws IOException {
        useOwnBroker("");
    }

    void useOwnBroker(String config, String... flags) throws IOException {
        broker = brokers.own(config, flags);
    }

    /** Does {@code kill -9} and a restart. Connections made before it are dead. */
    void crash() throws IOException {
        sendingSession = null;
        broker.crashAndRestart();
    }

    ConnectionFactory factory(String... options) throws IOException {
        return new JmsConnectionFactory(broker().url() + "?" + String.join("&", options));
    }

    /** Returns a started connection with the given Qpid JMS URL options. */
    Connection connect(String... options) throws Exception {
        return start(factory(options));
    }

    Connection connectAs(String clientId) throws Exception {
        return connect("jms.clientID=" + clientId);
    }

    Connection connectTo(String url) throws JMSException {
        return start(new JmsConnectionFactory(url));
    }

    private Connection start(ConnectionFactory factory) throws JMSException {
        Connection connection = closeLater(factory.createConnection());
        connection.start();
        return connection;
    }

    /** Returns an auto-acknowledge session on a new connection. */
    Session session(String... options) throws Exception {
        return connect(options).createSession();
    }

    /** Sends persistent texts from a connection that does nothing else. */
    void send(Destination destination, String... texts) throws Exception {
        if (sendingSession == null) {
            sendingSession = session();
        }
        send(sendingSession, destination, texts);
    }

    static void send(Session session, Destination destination, String... texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(destination)) {
            for (String text : texts) {
                producer.send(session.createTextMessage(text));
            }
        }
    }

    /** Sends each colour as a text that has it in the property "colour" too, for selectors. */
    void sendColours(Destination destination, String... colours) throws Exception {
        try (JMSContext context = factory().createContext()) {
            for (String colour : colours) {
                context.createProducer().setProperty("colour", colour).send(destination, colour);
            }
        }
    }

    /** Returns "0", "1" and so on. */
    static String[] numbers(int count) {
        return IntStream.range(0, count).mapToObj(Integer::toString).toArray(String[]::new);
    }

    static String text(Message message) throws JMSException {
        return message.getBody(String.class);
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE_MS);
        assertNotNull(message, "no message arrived");
        return message;
    }

    /** Receives the texts in this order and returns the last message. */
    static Message expect(MessageConsumer consumer, String... texts) throws JMSException {
        Message message = null;
        for (String text : texts) {
            message = receive(consumer);
            assertEquals(text, text(message));
        }
        return message;
    }

    static void expectOnly(MessageConsumer consumer, String... texts) throws JMSException {
        expect(consumer, texts);
        expectNothing(consumer);
    }

    static void expectNothing(MessageConsumer consumer) throws JMSException {
        assertEquals(List.of(), drain(consumer), "unexpected messages");
    }

    /** Receives the text and checks that this is its given delivery, counted from 1. */
    static Message expectDelivery(MessageConsumer consumer, String text, int delivery) throws JMSException {
        Message message = expect(consumer, text);
        assertEquals(delivery, message.getIntProperty("JMSXDeliveryCount"), "JMSXDeliveryCount of " + text);
        assertEquals(delivery > 1, message.getJMSRedelivered(), "JMSRedelivered of " + text);
        return message;
    }

    /** Receives all that is available now. Before it returns null, receiveNoWait asks the broker, so no wait is needed. */
    static List<String> drain(MessageConsumer consumer) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Message message = consumer.receiveNoWait(); message != null; message = consumer.receiveNoWait()) {
            texts.add(text(message));
        }
        return texts;
    }

    /** Consumes all that the queue has available now, on a new connection. */
    List<String> drain(Queue source) throws Exception {
        // The client would otherwise hide expired messages that the broker should have dropped.
        try (Connection connection = connect("jms.localMessageExpiry=false")) {
            return drain(connection.createSession().createConsumer(source));
        }
    }

    /** Consumes the queue and checks that it held exactly these texts. */
    void assertHolds(Queue source, String... texts) throws Exception {
        assertEquals(List.of(texts), drain(source), "messages in " + source);
    }

    void assertEmpty(Queue source) throws Exception {
        assertHolds(source);
    }

    static List<String> browse(Session session, Queue source, String selector) throws JMSException {
        List<String> texts = new ArrayList<>();
        try (QueueBrowser browser = session.createBrowser(source, selector)) {
            for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements(); ) {
                texts.add(text((Message) messages.nextElement()));
            }
        }
        return texts;
    }

    /** Commits or acknowledges, whichever the session's mode calls for. */
    static void settle(Session session, Message message) throws JMSException {
        if (session.getTransacted()) {
            session.commit();
        } else {
            message.acknowledge();
        }
    }

    /** Returns once the broker has read all that the connection sent, without closing or committing anything. */
    static void roundTrip(Connection connection) throws JMSException {
        connection.createSession();
    }
}
