# Every key that the file can have.
users:
  - name: app
    password-hash: "$2a$10$dBL8j5tJlx1CE.2gfRGT3e6uVvkt9i7lI3J.IUJyWi7ynhw2Rf8mC"
keys:
  - {name: root, key: first, secondary-key: second, rights: [manage]}
namespace: shop
tls: {certificate: tls/broker.pem, key: tls/broker.key}
auto-create: false
queues:
  - name: orders
    lock-duration: 30s
    max-delivery-count: 5
    redelivery-delay: 1s
    redelivery-multiplier: 1.5
    max-redelivery-delay: 1m
    dead-letter-expired: true
    requires-session: true
    forward-dead-letters-to: café
    detect-duplicates: true
    duplicate-window: 2h
    max-size: 1GiB
    max-message-size: 256KiB
    time-to-live: 14d
    auto-delete-on-idle: 90d
    keys:
      - {name: till, key: third, rights: [send, listen]}
  - name: café
    express: true
topics:
  - name: prices
    subscriptions:
      - name: large
        dead-letter-rule-errors: false
        forward-to: café
        status: disabled
        rules:
          - name: sql
            sql: amount > @limit
            action: SET checked = @limit
            parameters: {limit: 100}
          - name: correlation
            correlation:
              correlation-id: a
              message-id: b
              to: c
              reply-to: d
              label: e
              session-id: f
              reply-to-session-id: g
              content-type: h
              properties: {text: "1", whole: 1, fraction: 1.0, flag: true, day: 2024-01-31}
          - {name: all, filter: true}
          - {name: nothing, filter: false}
          - {name: action, action: REMOVE secret}
defaults:
  - match: "retry.*"
    redelivery-delay: 500ms
limits:
  connections: 2000
  sessions: 16
  links: 64
  transaction-size: 50000
  message-size: 10MiB
  subscriber-backlog: 2GiB
  min-free-disk: 500MB
  login-timeout: 10s
  idle-timeout: 2m
  memory: 2GiB
  frame-size: 64KiB
  header-size: 32KiB
  filter-length: 4KiB
  filter-nesting: 20
  value-nesting: 16
