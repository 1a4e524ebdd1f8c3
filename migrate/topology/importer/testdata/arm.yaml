queues:
  - name: orders/prod
    lock-duration: 30s
    max-delivery-count: 20
    detect-duplicates: true
    max-size: 2GiB
  - name: inner
    requires-session: true
topics:
  - name: Events
    status: send-disabled
    subscriptions:
      - name: big
        forward-to: orders/prod
        rules:
          - name: first
            correlation:
              label: "[new]"
              properties: {size: "7"}
            action: "SET seen = TRUE"
      - name: eu
        rules:
          - name: only
            sql: "region = 'eu'"
      - name: us
        rules:
          - name: only
            sql: "region = 'us'"
    durable-subscriptions:
      - name: audit
        client-id: app
# [azuredeploy.json:29] left out: autoDeleteOnIdle: it calls reference(), which only a deployment can work out
# [azuredeploy.json:30] left out: an authorization rule: a template has no key's value, so add it under "keys"
# [azuredeploy.json:31] left out: one of the queues, whose name is not known: the parameter "extra" has no value; give it one with --set or a parameter file
# [azuredeploy.json:38] left out: subscription "broken", because of its rule "bad": invalid SQL filter at line 1, column 3: expected an operator or the end, found "BETWEEN"
# [azuredeploy.json:22] ignored: the namespace's tier, location and tags
# [azuredeploy.json:25] ignored: enablePartitioning
# [azuredeploy.json:32] ignored: a resource whose condition is false
# [azuredeploy.json:53] ignored: a resource of the type "microsoft.storage/storageaccounts"
