import jakarta.jms.*;
import java.util.*;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Sends each kind of JMS message across two bridges and compares what arrives. Then it leaves one of each on the peer and,
 * once its input ends, compares them with their replays on both brokers. The arguments are the peer's URL and Busbar's.
 */
public class JmsValues {
    static final List<Object> VALUES = List.of('é', true, (byte) -1, (short) 2, 3, 4L, 5.5f, 6.5, "séven", new byte[] {0, 8});

    public static void main(String[] args) throws Exception {
        try (JMSContext peer = new JmsConnectionFactory(args[0]).createContext();
                JMSContext busbar = new JmsConnectionFactory(args[1]).createContext()) {
            expect(busbar, "jms.in", send(peer, "jms.in"));
            expect(peer, "jms.out", send(busbar, "jms.out"));
            List<String> kept = send(peer, "jms.kept");
            System.out.println("jms.kept: " + kept.size() + " sent");
            System.in.readAllBytes();
            expect(busbar, "jms.kept.replayed", kept);
            expect(peer, "jms.kept.replayed", kept);
        }
    }

    static List<String> send(JMSContext from, String queue) throws Exception {
        MapMessage map = from.createMapMessage();
        StreamMessage stream = from.createStreamMessage();
        for (Object value : VALUES) {
            map.setObject(value.getClass().getSimpleName(), value);
            stream.writeObject(value);
        }
        BytesMessage bytes = from.createBytesMessage();
        bytes.writeChar('é');
        List<Message> messages = List.of(map, stream, bytes, from.createTextMessage("téxt"),
                from.createObjectMessage(new ArrayList<>(List.of('é', new UUID(1, 2), new Date(3)))));
        List<String> sent = new ArrayList<>();
        for (Message message : messages) {
            message.setJMSCorrelationID("request");
            message.setJMSType("kind");
            message.setShortProperty("small", (short) 7);
            from.createProducer().setPriority(6).send(from.createQueue(queue), message);
            sent.add(describe(message));
        }
        return sent;
    }

    static void expect(JMSContext at, String queue, List<String> messages) throws Exception {
        JMSConsumer consumer = at.createConsumer(at.createQueue(queue));
        for (String sent : messages) {
            String received = describe(consumer.receive());
            if (!sent.equals(received)) {
                throw new AssertionError(queue + "\nsent " + sent + "\ngot  " + received);
            }
        }
        System.out.println(queue + ": " + messages.size() + " unchanged");
    }

    static String describe(Message m) throws JMSException {
        List<Object> parts = new ArrayList<>(Arrays.asList(m.getClass().getSimpleName(), m.getJMSMessageID(), m.getJMSCorrelationID(),
                m.getJMSType(), m.getJMSPriority(), m.getJMSTimestamp(), m.getJMSDeliveryMode(), m.getObjectProperty("small")));
        if (m instanceof StreamMessage stream) {
            stream.reset();
            for (int i = 0; i < VALUES.size(); i++) {
                parts.add(stream.readObject());
            }
        } else if (m instanceof MapMessage map) {
            for (Object value : VALUES) {
                parts.add(map.getObject(value.getClass().getSimpleName()));
            }
        } else {
            parts.add(m.getBody(Object.class));
        }
        return parts.stream().map(JmsValues::withType).toList().toString();
    }

    static String withType(Object value) {
        return value instanceof byte[] bytes ? Arrays.toString(bytes) : value.getClass().getSimpleName() + " " + value;
    }
}
