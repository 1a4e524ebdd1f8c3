defaults:
  - match: "orders.*"
    for: queues
    max-delivery-count: 5
    redelivery-delay: 15s
    max-size: 1MiB
  - match: "*"
    for: queues
    max-delivery-count: 5
  - match: "prices.*"
    for: topics
    max-size: 1GiB
    max-delivery-count: 65535
  - match: "*"
    for: topics
    max-delivery-count: 65535
queues:
  - name: orders.new
    max-delivery-count: 2
  - name: scratch
    time-to-live: 10m
  - name: news
topics:
  - name: prices.eu
    durable-subscriptions:
      - name: audit
        client-id: app
        selector: "kind IN ('a, b', '\"')"
        no-local: true
  - name: news
    subscriptions:
      - name: to-news
        forward-to: "queue://news"
    durable-subscriptions:
      - name: workers
        shared: true
  - name: "prices.*"
    durable-subscriptions:
      - name: audit
        client-id: other
  - name: "prices.*.>"
    max-size: none
    subscriptions:
      - name: to-orders.new
        forward-to: orders.new
        rules:
          - name: "$Default"
            selector: "price < 5"
# [bridges.conf:3] left out: the bridge from "prices.>" to "news": its target has bridges too, over which Busbar would pass the copies on and EMS does not
# [bridges.conf:7] left out: the bridge from "orders.new" to "scratch": a queue cannot both keep a message and pass on a copy; have its producers send to a list of destinations, or to a topic
# [durables.conf:4] left out: durable "PARIS" is a route to another server: "bridges" can move messages to and from another broker
# [queues.conf:4] left out: secure: give the file "users" with "rights"
# [queues.conf:5] left out: maxbytes that drops messages: Busbar drops none to make room
# [queues.conf:6] left out: routed queue "far@OTHER": "bridges" can move messages to and from another broker
# [queues.conf:7] left out: the settings of EMS's system and temporary destinations
# [topics.conf:2] left out: export: "bridges" can move messages to and from another broker
# [topics.conf:2] left out: expiration: its value is not valid
# [durables.conf:3] changed: a durable with no client ID is shared: JMS lets only createSharedDurableConsumer do without one
# [queues.conf:2] changed: any destination is made on use, not only those that fit a pattern
# [queues.conf:5] changed: expiration does not lengthen the life of a message that has a shorter one of its own
# [topics.conf:1] changed: maxbytes of a topic holds for all its subscriptions together, not for each
# [topics.conf:1] changed: for destinations that are made on use, a pattern's * fits several words too
# [queues.conf:4] ignored: store
