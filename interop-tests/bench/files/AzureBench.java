import com.azure.core.amqp.AmqpRetryOptions;
import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusMessageBatch;
import com.azure.messaging.servicebus.ServiceBusReceiverAsyncClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HexFormat;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The benchmark's load through the Azure SDK. sdks.go says what it must print.
 *
 * <p>Arguments: CONNECTION_STRING QUEUE BATCH LEAD MILLISECONDS
 */
public class AzureBench {
    private static final HexFormat HEX = HexFormat.of();
    private static final byte[] RANDOM = new byte[496];
    private static final AtomicLong received = new AtomicLong();
    private static long sent;

    public static void main(String[] args) throws InterruptedException {
        Thread.currentThread().setUncaughtExceptionHandler((thread, e) -> exit(e));
        int batch = Integer.parseInt(args[2]);
        int lead = Integer.parseInt(args[3]);
        new Random().nextBytes(RANDOM);
        String filler = HEX.formatHex(RANDOM);

        ServiceBusReceiverAsyncClient receiver = builder(args[0]).receiver().queueName(args[1])
                .disableAutoComplete().maxAutoLockRenewDuration(Duration.ZERO).buildAsyncClient();
        receiver.receiveMessages()
                .doOnNext(message -> System.out.println(message.getBody()))
                .flatMap(message -> receiver.complete(message).doOnSuccess(done -> received.incrementAndGet()), batch)
                .subscribe(null, AzureBench::exit);
        ServiceBusSenderClient sender = builder(args[0]).sender().queueName(args[1]).buildClient();
        sender.createMessageBatch(); // which connects
        System.out.println("ready");

        for (Instant end = Instant.now().plusMillis(Long.parseLong(args[4])); Instant.now().isBefore(end); ) {
            if (sent - received.get() > lead) {
                Thread.sleep(1);
            } else if (batch == 1) {
                sender.sendMessage(next(filler));
            } else {
                ServiceBusMessageBatch messages = sender.createMessageBatch();
                while (messages.getCount() < batch) {
                    if (!messages.tryAddMessage(next(filler))) {
                        throw new IllegalStateException("the batch is full");
                    }
                }
                sender.sendMessages(messages);
            }
        }
        while (received.get() < sent) {
            Thread.sleep(1);
        }
        System.out.println("sent " + sent);
        System.exit(0);
    }

    private static ServiceBusClientBuilder builder(String connectionString) {
        return new ServiceBusClientBuilder().connectionString(connectionString).retryOptions(new AmqpRetryOptions().setMaxRetries(0));
    }

    private static ServiceBusMessage next(String filler) {
        return new ServiceBusMessage(HEX.toHexDigits(++sent) + HEX.toHexDigits(ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now())) + filler);
    }

    private static void exit(Throwable e) {
        System.err.println(e);
        Runtime.getRuntime().halt(1);
    }
}
