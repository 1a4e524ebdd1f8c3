package orders;

import static orders.OrderService.invoice;
import static orders.OrderService.send;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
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

/** The service as an ActiveMQ user would write it. Each comment names the check that finds a habit. */
@EnableJms
public class LegacyOrderService implements OrderService {
    private final WorkingDay day;
    private final JmsConnectionFactory connections;
    private final CachingConnectionFactory cached;
    private final JmsTemplate template;

    public LegacyOrderService(WorkingDay day) {
        this.day = day;
        // lock-expiry: each consumer prefetches 1,000 messages, however slowly it works.
        connections = new JmsConnectionFactory(day.url() + "?jms.clientIDPrefix=order-service-");
        // idle-producer: producers are cached for ever.
        cached = new CachingConnectionFactory(connections);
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
        return endpoint -> {
            var container = factory.createListenerContainer(endpoint);
            container.setPubSubNoLocal(true); // no-local
            return container;
        };
    }

    @Override
    public void importCatalogue(int products) {
        JmsTemplate transacted = new JmsTemplate(cached);
        transacted.setSessionTransacted(true);
        transacted.execute("catalogue", (session, producer) -> {
            for (int i = 1; i <= products; i++) {
                producer.send(session.createTextMessage("product-" + i));
            }
            session.commit(); // transaction-size
            return null;
        });
    }

    @Override
    public void place(Order order) {
        template.execute("orders", (Session session, MessageProducer producer) -> {
            Message message = session.createTextMessage(order.id());
            message.setStringProperty("region", order.region());
            message.setStringProperty("JMSXGroupID", order.customer()); // message-group
            producer.send(message, Message.DEFAULT_DELIVERY_MODE, order.express() ? 9 : Message.DEFAULT_PRIORITY, 0); // priority
            return null;
        });
    }

    @JmsListener(destination = "orders", selector = "region LIKE 'EU-%'") // selector-keyword
    void accept(TextMessage order, Session session) throws JMSException {
        send(session, session.createQueue("warehouse,audit"), session.createTextMessage(order.getText())); // composite-destination
        send(session, session.createTopic("VirtualTopic.Orders"), session.createTextMessage(order.getText()));
        day.commit(session, "accepted");
    }

    @JmsListener(destination = "Consumer.Billing.VirtualTopic.Orders") // virtual-topic
    void bill(TextMessage order, Session session) throws JMSException {
        send(session, session.createQueue("invoices"), invoice(session, order.getText())); // large-message
        Message reminder = session.createTextMessage(order.getText());
        reminder.setLongProperty("AMQ_SCHEDULED_DELAY", WorkingDay.TIME_TO_PAY.toMillis()); // legacy-delay
        send(session, session.createQueue("payment reminders"), reminder); // entity-name
        day.commit(session, "billed");
    }

    @JmsListener(destination = "payment reminders")
    void remind(Session session) throws JMSException {
        day.commit(session, "reminded");
    }

    @JmsListener(id = PACKER, destination = "warehouse?consumer.exclusive=true") // destination-options
    void pack(Session session) throws JMSException {
        day.pass(WorkingDay.TIME_TO_PACK);
        day.commit(session, "packed");
    }

    @Override
    public void announceStock(String item) {
        template.convertAndSend(new JmsTopic("stock.shop"), item);
    }

    @Override
    public void supplierAnnouncesStock(String item) {
        new JmsTemplate(connections).convertAndSend(new JmsTopic("stock.supplier"), item);
    }

    @JmsListener(destination = "stock.>", containerFactory = "stockListeners") // wildcard
    void followStock(TextMessage item, Session session) throws JMSException {
        day.commit(session, "heard of " + item.getText());
    }
}
