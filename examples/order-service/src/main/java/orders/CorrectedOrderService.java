package orders;

import static orders.OrderService.invoice;
import static orders.OrderService.send;

import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsTopic;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.JmsListenerContainerFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;

/** The same service, changed as the report advises. Each comment names the check that a change answers. */
@EnableJms
public class CorrectedOrderService implements OrderService {
    private static final int MOST_IN_A_TRANSACTION = 100;

    private final WorkingDay day;
    private final JmsConnectionFactory connections;
    private final CachingConnectionFactory cached;
    private final JmsTemplate template;

    public CorrectedOrderService(WorkingDay day) {
        this.day = day;
        // lock-expiry: a message is locked only once a listener is ready for it.
        connections = new JmsConnectionFactory(day.url() + "?jms.clientIDPrefix=order-service-&jms.prefetchPolicy.all=0");
        cached = new CachingConnectionFactory(connections);
        cached.setCacheProducers(false); // idle-producer
        template = new JmsTemplate(cached);
    }

    @Bean
    CachingConnectionFactory cached() {
        return cached;
    }

    @Bean
    JmsListenerContainerFactory<?> jmsListenerContainerFactory() {
        return OrderService.listeners(connections);
    }

    @Bean
    JmsListenerContainerFactory<?> stockListeners() {
        var factory = OrderService.listeners(cached);
        factory.setPubSubDomain(true);
        return factory;
    }

    @Bean
    JmsListenerContainerFactory<?> sharedSubscribers() {
        var factory = OrderService.listeners(connections);
        factory.setSubscriptionDurable(true);
        factory.setSubscriptionShared(true);
        return factory;
    }

    @Override
    public void importCatalogue(int products) {
        JmsTemplate transacted = new JmsTemplate(cached);
        transacted.setSessionTransacted(true);
        transacted.execute("catalogue", (session, producer) -> {
            for (int i = 1; i <= products; i++) {
                producer.send(session.createTextMessage("product-" + i));
                if (i % MOST_IN_A_TRANSACTION == 0 || i == products) {
                    session.commit(); // transaction-size
                }
            }
            return null;
        });
    }

    @Override
    public void place(Order order) {
        // priority: express orders have a queue of their own.
        // message-group: each queue has one listener for a continent, which keeps a customer's orders of one kind in order.
        template.convertAndSend(order.express() ? "orders-express" : "orders", order.id(), message -> {
            message.setStringProperty("continent", order.region().substring(0, 2));
            return message;
        });
    }

    @JmsListener(destination = "orders", selector = "continent = 'EU'") // selector-keyword
    @JmsListener(destination = "orders-express", selector = "continent = 'EU'")
    void accept(TextMessage order, Session session) throws JMSException {
        // composite-destination: the transaction makes these sends one.
        send(session, session.createQueue("warehouse"), session.createTextMessage(order.getText()));
        send(session, session.createQueue("audit"), session.createTextMessage(order.getText()));
        send(session, session.createTopic("accepted-orders"), session.createTextMessage(order.getText()));
        day.commit(session, "accepted");
    }

    @JmsListener(destination = "accepted-orders", subscription = "billing", containerFactory = "sharedSubscribers") // virtual-topic
    void bill(TextMessage order, Session session) throws JMSException {
        send(session, session.createQueue("invoices"), invoice(session, order.getText())); // large-message: see busbar.yaml
        try (MessageProducer reminders = session.createProducer(session.createQueue("payment-reminders"))) { // entity-name
            reminders.setDeliveryDelay(WorkingDay.TIME_TO_PAY.toMillis()); // legacy-delay
            reminders.send(session.createTextMessage(order.getText()));
        }
        day.commit(session, "billed");
    }

    @JmsListener(destination = "payment-reminders")
    void remind(Session session) throws JMSException {
        day.commit(session, "reminded");
    }

    @JmsListener(id = PACKER, destination = "warehouse") // destination-options: only one packer is run
    void pack(Session session) throws JMSException {
        day.pass(WorkingDay.TIME_TO_PACK);
        day.commit(session, "packed");
    }

    @Override
    public void announceStock(String item) {
        announce(template, "shop", item);
    }

    @Override
    public void supplierAnnouncesStock(String item) {
        announce(new JmsTemplate(connections), "supplier", item);
    }

    // wildcard: there is one topic, and what was a word of its name is a property.
    private static void announce(JmsTemplate template, String origin, String item) {
        template.convertAndSend(new JmsTopic("stock"), item, message -> {
            message.setStringProperty("origin", origin);
            return message;
        });
    }

    @JmsListener(destination = "stock", selector = "origin <> 'shop'", containerFactory = "stockListeners") // no-local
    void followStock(TextMessage item, Session session) throws JMSException {
        day.commit(session, "heard of " + item.getText());
    }
}
