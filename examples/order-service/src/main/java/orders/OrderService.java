package orders;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;

/** What both versions of the service do. Their listeners accept, bill and pack each order, and follow the stock. */
public interface OrderService {
    /** The ID of the listener that starts only when the warehouse opens. */
    String PACKER = "packer";

    record Order(String id, String customer, String region, boolean express) {}

    void importCatalogue(int products);

    void place(Order order);

    /** Tells the others of a change in this service's stock, of which it does not need to hear itself. */
    void announceStock(String item);

    /** Stands in for a supplier, which has a connection of its own. */
    void supplierAnnouncesStock(String item);

    /** Makes listeners whose work and whose sends are one transaction. */
    static DefaultJmsListenerContainerFactory listeners(ConnectionFactory connections) {
        DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory();
        factory.setConnectionFactory(connections);
        factory.setSessionTransacted(true);
        factory.setReceiveTimeout(100L);
        factory.setAutoStartup(false);
        return factory;
    }

    static void send(Session session, Destination to, Message message) throws JMSException {
        try (MessageProducer producer = session.createProducer(to)) {
            producer.send(message);
        }
    }

    /** The first invoice of the day comes with the terms of trade. */
    static Message invoice(Session session, String order) throws JMSException {
        return session.createTextMessage(order + " ".repeat(order.equals("order-1") ? 2_000_000 : 2_000));
    }
}
