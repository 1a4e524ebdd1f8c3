defaults:
  - match: "orders.*"
    for: queues
    max-delivery-count: 7
    redelivery-delay: 1s
  - match: orders
    for: queues
    max-delivery-count: 7
    redelivery-delay: 1s
  - match: "*"
    for: queues
    max-delivery-count: 7
    redelivery-delay: 1s
    dead-letter-expired: true
    forward-dead-letters-to: ActiveMQ.DLQ
  - match: "prices.*"
    for: topics
    max-delivery-count: 7
    redelivery-delay: 1s
    dead-letter-expired: true
    forward-dead-letters-to: stale-prices
  - match: "*"
    for: topics
    max-delivery-count: 7
    redelivery-delay: 1s
    dead-letter-expired: true
    forward-dead-letters-to: ActiveMQ.DLQ
queues:
  - name: orders.new
    forward-dead-letters-to: DLQ.orders.new
  - name: orders.large
    max-delivery-count: 4
    redelivery-delay: 500ms
    redelivery-multiplier: 2
    max-redelivery-delay: 1m
    forward-dead-letters-to: DLQ.orders.large
  - name: Team.billing.events
  - name: intake
    forward-to: intake.fan-out
  - name: tapped
  - name: audit
  - name: DLQ.orders.new
    max-delivery-count: 65535
    redelivery-delay: 0s
    dead-letter-expired: false
    forward-dead-letters-to: ""
  - name: DLQ.orders.large
    max-delivery-count: 65535
    redelivery-delay: 0s
    dead-letter-expired: false
    forward-dead-letters-to: ""
  - name: ActiveMQ.DLQ
    max-delivery-count: 65535
    redelivery-delay: 0s
    dead-letter-expired: false
  - name: stale-prices
    max-delivery-count: 65535
    redelivery-delay: 0s
    dead-letter-expired: false
    forward-dead-letters-to: ""
topics:
  - name: prices.eu
  - name: intake.fan-out
    subscriptions:
      - name: to-orders.new
        forward-to: orders.new
      - name: to-orders.large
        forward-to: orders.large
        rules:
          - name: "$Default"
            selector: "total > 100"
  - name: tap
  - name: audit
    subscriptions:
      - name: to-audit
        forward-to: "queue://audit"
  - name: events
    subscriptions:
      - name: to-Team.billing.events
        forward-to: Team.billing.events
# [activemq.xml:12] left out: <subscriptionRecoveryPolicy>: a new subscriber gets no earlier messages
# [activemq.xml:18] left out: physicalName, and what depends on it: give ${region} a value with --set
# [activemq.xml:28] left out: the routes of composite queue "tapped": a queue cannot both keep a message and pass on a copy; have its producers send to a list of destinations, or to a topic
# [activemq.xml:32] left out: the route from "audit" to "xml": invalid selector at line 1, column 7: expected an operator or the end, found "'//total'"
# [activemq.xml:42] left out: <simpleAuthenticationPlugin>: give the file "users" with "rights"
# [activemq.xml:43] left out: <homeMadePlugin>
# [activemq.xml:3 activemq.xml:5 activemq.xml:8] changed: processNonPersistent is off, but Busbar keeps non-persistent messages as dead letters too
# [activemq.xml:5] changed: <individualDeadLetterStrategy>: a destination that is made on use keeps its dead letters at NAME/$DeadLetterQueue
# [activemq.xml:8] changed: for destinations that are made on use, a pattern's * fits several words too
# [activemq.xml:35] changed: virtual topic "events" feeds only the queues that this file declares, and those named Consumer.*.VirtualTopic.>
# [activemq.xml:38] assumed: clients leave redelivery to <redeliveryPlugin>, with maximumRedeliveries=0 of their own
# [activemq.xml:3] ignored: brokerName of <broker>
# [activemq.xml:3] ignored: dataDirectory of <broker>
# [activemq.xml:5] ignored: memoryLimit of <policyEntry>
