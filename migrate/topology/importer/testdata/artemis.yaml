auto-create: false
defaults:
  - match: "orders.*"
    for: queues
    max-delivery-count: 3
    redelivery-delay: 200ms
    redelivery-multiplier: 2
    max-redelivery-delay: 2s
    dead-letter-expired: true
    forward-dead-letters-to: DLQ
  - match: orders
    for: queues
    max-delivery-count: 3
    redelivery-delay: 200ms
    redelivery-multiplier: 2
    max-redelivery-delay: 2s
    dead-letter-expired: true
    forward-dead-letters-to: DLQ
  - match: "*"
    for: queues
    dead-letter-expired: true
    forward-dead-letters-to: DLQ
  - match: "orders.*"
    for: topics
    max-delivery-count: 3
    redelivery-delay: 200ms
    redelivery-multiplier: 2
    max-redelivery-delay: 2s
    dead-letter-expired: true
    forward-dead-letters-to: DLQ
  - match: orders
    for: topics
    max-delivery-count: 3
    redelivery-delay: 200ms
    redelivery-multiplier: 2
    max-redelivery-delay: 2s
    dead-letter-expired: true
    forward-dead-letters-to: DLQ
  - match: "*"
    for: topics
    dead-letter-expired: true
    forward-dead-letters-to: DLQ
queues:
  - name: DLQ
  - name: worker
    max-delivery-count: 3
    redelivery-delay: 200ms
    redelivery-multiplier: 2
    max-redelivery-delay: 2s
  - name: orders.new
    forward-to: worker
  - name: one
  - name: two
    status: send-disabled
  - name: old
    forward-to: orders.new
topics:
  - name: prices
    max-size: 10MiB
    time-to-live: 1m
    subscriptions:
      - name: eu
        rules:
          - name: "$Default"
            selector: "region = 'eu'"
      - name: to-one
        forward-to: one
        rules:
          - name: "$Default"
            selector: "n < 0"
# [broker.xml:4] left out: <cluster-password>
# [broker.xml:21] left out: <auto-create-queues> for some addresses: "auto-create" is one switch for all
# [broker.xml:26] left out: last-value-key of <queue>: Busbar has no last-value queues
# [broker.xml:27] left out: address "shared" does not deal its messages out among its anycast queues: send to each by its name
# [broker.xml:32] left out: queue "urgent": its selector reads AMQPriority, which Busbar's selectors do not have
# [broker.xml:39] left out: divert "tap": a queue cannot both keep a message and pass on a copy; have its producers send to a list of destinations, or to a topic
# [broker.xml:13] changed: <expiry-address>: expired messages go where dead letters do, with their own DeadLetterReason
# [broker.xml:31] changed: a multicast queue is a subscription: read it as ADDRESS/Subscriptions/QUEUE, or as a durable subscriber of that name
# [broker.xml:8] assumed: ${delay} has its default; --set gives it another value
# [broker.xml:38] assumed: address "one", which is not declared, is a queue
# [broker.xml:3] ignored: <name>
