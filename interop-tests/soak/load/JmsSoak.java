import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Base64;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Makes Qpid JMS calls for the soak, which keeps the ledger. It prints a loopback address, and
 * gives each socket there one JMS session. A request is a line of words, with bodies in Base64.
 * The answer is "ok" and any bodies, or else the exception.
 *
 * <p>Argument: URL
 */
public class JmsSoak {
    private final JmsConnectionFactory factory;
    private Connection connection;
    private Session session;
    private MessageProducer producer;
    private MessageConsumer consumer;

    public static void main(String[] args) throws IOException {
        JmsConnectionFactory factory = new JmsConnectionFactory(args[0]);
        try (ServerSocket listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"))) {
            System.out.println("127.0.0.1:" + listener.getLocalPort());
            while (true) {
                Socket socket = listener.accept();
                new Thread(() -> new JmsSoak(factory).serve(socket)).start();
            }
        }
    }

    private JmsSoak(JmsConnectionFactory factory) {
        this.factory = factory;
    }

    private void serve(Socket socket) {
        try (socket) {
            BufferedReader requests = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            PrintWriter answers = new PrintWriter(socket.getOutputStream(), true);
            try {
                for (String line; (line = requests.readLine()) != null; ) {
                    answers.println(answer(line.split(" ")));
                }
            } finally {
                if (connection != null) {
                    connection.close();
                }
            }
        } catch (IOException | JMSException e) {
            // The soak sees its socket close, and opens another.
        }
    }

    private String answer(String[] words) throws JMSException {
        StringBuilder answer = new StringBuilder("ok");
        try {
            switch (words[0]) {
                case "open" -> open(Boolean.parseBoolean(words[1]));
                case "send" -> send(words);
                case "receive" -> receive(words[1], Integer.parseInt(words[2]), Long.parseLong(words[3]), answer);
                case "commit" -> session.commit();
                case "rollback" -> session.rollback();
                default -> throw new IllegalArgumentException("unknown request " + words[0]);
            }
            return answer.toString();
        } catch (JMSException e) {
            if (session != null && session.getTransacted()) {
                session.rollback();
            }
            // When a failover fails a commit, Qpid JMS releases what it has prefetched, and still hands it out.
            if (consumer != null) {
                consumer.close();
                consumer = null;
            }
            return e.toString().replace('\n', ' ');
        }
    }

    private void open(boolean transacted) throws JMSException {
        connection = factory.createConnection();
        connection.start();
        session = connection.createSession(transacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
        producer = session.createProducer(null);
    }

    private void send(String[] words) throws JMSException {
        for (int i = 2; i < words.length; i++) {
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(Base64.getDecoder().decode(words[i]));
            producer.send(session.createQueue(words[1]), message);
        }
    }

    private void receive(String queue, int most, long waitMs, StringBuilder answer) throws JMSException {
        if (consumer == null) {
            consumer = session.createConsumer(session.createQueue(queue));
        }
        for (int i = 0; i < most; i++) {
            Message message = consumer.receive(i == 0 ? waitMs : 5);
            if (message == null) {
                return;
            }
            answer.append(' ').append(Base64.getEncoder().encodeToString(message.getBody(byte[].class)));
        }
    }
}
