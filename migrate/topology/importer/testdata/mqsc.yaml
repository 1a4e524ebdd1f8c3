defaults:
  - match: "*"
    for: queues
    max-delivery-count: 65535
  - match: "*"
    for: topics
    max-delivery-count: 65535
queues:
  - name: Orders
    max-delivery-count: 3
    forward-dead-letters-to: ORDERS.BACKOUT
    max-message-size: 1MiB
  - name: ORDERS.BACKOUT
    status: send-disabled
  - name: RETURNS
    max-delivery-count: 5
    forward-dead-letters-to: SYSTEM.DEAD.LETTER.QUEUE
    max-message-size: 1MiB
    time-to-live: 1m
  - name: INTAKE
    forward-to: Orders
  - name: PUBLISH
    forward-to: prices/us
  - name: SYSTEM.DEAD.LETTER.QUEUE
topics:
  - name: prices
  - name: prices/us
    subscriptions:
      - name: CHEAP
        forward-to: RETURNS
        rules:
          - name: "$Default"
            selector: "price < 5"
  - name: prices/eu
    subscriptions:
      - name: CHEAP
        forward-to: RETURNS
        rules:
          - name: "$Default"
            selector: "price < 5"
    durable-subscriptions:
      - name: audit
        client-id: app
        selector: "region = 'north'"
# [shop.mqsc:13] left out: MAXDEPTH: Busbar limits a queue in bytes, by "max-size"
# [shop.mqsc:26] left out: TRIGGER: Busbar starts no programs; keep the consumer running
# [shop.mqsc:29] left out: DEFINE QLOCAL(RETURNS), which MQ would refuse: it is defined at shop.mqsc:26
# [shop.mqsc:31] left out: QREMOTE(FAR): "bridges" can move messages to and from another broker
# [shop.mqsc:36] left out: SUB(MQMD): invalid selector at line 1, column 5: the character '.' may appear only in a 'string' or a "quoted name"
# [shop.mqsc:37] left out: DEFINE CHANNEL: clients connect over AMQP, and "bridges" can move messages to and from another broker
# [shop.mqsc:38] left out: a command that is not valid: a quote is not closed
# [shop.mqsc:30] changed: an alias forwards what is sent to it, but its consumers must name the target
# [shop.mqsc:35] changed: SUB(CHEAP) gets only the messages of the 2 declared topics that fit, as Busbar's wildcards go by dots
# [shop.mqsc:4] ignored: the queue manager's other attributes
# [shop.mqsc:6] ignored: FORCE
# [shop.mqsc:7] ignored: the queue manager's own objects
# [shop.mqsc:11] ignored: CLUSTER
# [shop.mqsc:12] ignored: DESCR
# [shop.mqsc:15] ignored: NOTRIGGER
# [shop.mqsc:39] ignored: REFRESH, which defines nothing
