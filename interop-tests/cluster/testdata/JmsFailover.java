import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Sends each line of its input to a queue and receives it again, all on one connection. It prints
 * what came back, and the address that it is connected to.
 *
 * <p>Argument: URL
 */
public class JmsFailover {
    public static void main(String[] args) throws Exception {
        try (Connection connection = new JmsConnectionFactory(args[0]).createConnection()) {
            connection.start();
            Session session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
            MessageProducer producer = session.createProducer(null);
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
            for (String line; (line = input.readLine()) != null; ) {
                producer.send(session.createQueue(line), session.createTextMessage(line));
                try (MessageConsumer consumer = session.createConsumer(session.createQueue(line))) {
                    line = consumer.receive().getBody(String.class);
                }
                System.out.println(line + " at " + ((JmsConnection) connection).getConnectedURI().getAuthority());
            }
        }
    }
}
