# What the corrected service needs of its broker.
queues:
  - name: invoices
    max-message-size: 4MiB
