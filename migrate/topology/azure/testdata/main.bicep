// Assumed: a rule made from a selector picks the same messages if their properties have the types that the selector implies, and their names the letter case that it uses.

param namespaceName string
param location string = resourceGroup().location

@allowed(['Standard', 'Premium'])
param sku string = 'Premium'

resource namespace 'Microsoft.ServiceBus/namespaces@2021-11-01' = {
  name: namespaceName
  location: location
  sku: {
    name: sku
  }
}

resource queue1 'Microsoft.ServiceBus/namespaces/queues@2021-11-01' = {
  parent: namespace
  name: 'shop~orders'
  properties: {
    lockDuration: 'PT5M'
    maxDeliveryCount: 20
    forwardDeadLetteredMessagesTo: 'retry'
    defaultMessageTimeToLive: 'PT2H'
    autoDeleteOnIdle: 'PT5M'
    status: 'ReceiveDisabled'
    maxSizeInMegabytes: 2048
  }
  dependsOn: [queue2]
}

resource key1 'Microsoft.ServiceBus/namespaces/queues/authorizationRules@2021-11-01' = {
  parent: queue1
  name: 'till'
  properties: {
    rights: ['Send', 'Listen']
  }
}

resource queue2 'Microsoft.ServiceBus/namespaces/queues@2021-11-01' = {
  parent: namespace
  name: 'retry'
  properties: {
    lockDuration: 'PT1M'
    maxDeliveryCount: 10
  }
}

resource queue3 'Microsoft.ServiceBus/namespaces/queues@2021-11-01' = {
  parent: namespace
  name: 'Consumer.A.VirtualTopic.X'
  properties: {
    lockDuration: 'PT1M'
    maxDeliveryCount: 10
  }
}

resource topic1 'Microsoft.ServiceBus/namespaces/topics@2021-11-01' = {
  parent: namespace
  name: 'events'
  properties: {
    requiresDuplicateDetection: true
    duplicateDetectionHistoryTimeWindow: 'PT20S'
    maxMessageSizeInKilobytes: 2048
  }
}

resource subscription1 'Microsoft.ServiceBus/namespaces/topics/subscriptions@2021-11-01' = {
  parent: topic1
  name: 'all'
  properties: {
    lockDuration: 'PT1M'
    maxDeliveryCount: 10
    forwardTo: 'shop/orders'
    forwardDeadLetteredMessagesTo: 'events'
    deadLetteringOnFilterEvaluationExceptions: true
  }
  dependsOn: [queue1]
}

resource subscription2 'Microsoft.ServiceBus/namespaces/topics/subscriptions@2021-11-01' = {
  parent: topic1
  name: 'none'
  properties: {
    lockDuration: 'PT1M'
    maxDeliveryCount: 10
    deadLetteringOnFilterEvaluationExceptions: true
  }
}

resource rule1 'Microsoft.ServiceBus/namespaces/topics/subscriptions/rules@2021-11-01' = {
  parent: subscription2
  name: 'Default'
  properties: {
    filterType: 'SqlFilter'
    sqlFilter: {
      sqlExpression: '1=0'
    }
  }
}

resource subscription3 'Microsoft.ServiceBus/namespaces/topics/subscriptions@2021-11-01' = {
  parent: topic1
  name: 'rules'
  properties: {
    lockDuration: 'PT1M'
    maxDeliveryCount: 10
    deadLetteringOnFilterEvaluationExceptions: true
  }
}

resource rule2 'Microsoft.ServiceBus/namespaces/topics/subscriptions/rules@2021-11-01' = {
  parent: subscription3
  name: 'Default0'
  properties: {
    filterType: 'SqlFilter'
    sqlFilter: {
      sqlExpression: '1=1'
    }
    action: {
      sqlExpression: 'SET a = 1'
    }
  }
}

resource rule3 'Microsoft.ServiceBus/namespaces/topics/subscriptions/rules@2021-11-01' = {
  parent: subscription3
  name: 'default'
  properties: {
    filterType: 'SqlFilter'
    sqlFilter: {
      sqlExpression: 'a = \'[it\'\'s \${x} \\ "\u{A}// é\' OR b = \'@p\''
    }
  }
}

resource rule4 'Microsoft.ServiceBus/namespaces/topics/subscriptions/rules@2021-11-01' = {
  parent: subscription3
  name: 'text'
  properties: {
    filterType: 'CorrelationFilter'
    correlationFilter: {
      label: '[it\'s \${x} \\ "\u{A}// é'
      properties: {
        'a\'\${b}': '[it\'s \${x} \\ "\u{A}// é'
      }
    }
  }
}

resource rule5 'Microsoft.ServiceBus/namespaces/topics/subscriptions/rules@2021-11-01' = {
  parent: subscription3
  name: 'number'
  properties: {
    filterType: 'SqlFilter'
    sqlFilter: {
      sqlExpression: 'sys.Label = \'[it\'\'s \${x} \\ "\u{A}// é\' AND n = 2.0'
    }
  }
}

resource subscription4 'Microsoft.ServiceBus/namespaces/topics/subscriptions@2021-11-01' = {
  parent: topic1
  name: 'audit$a$D'
  properties: {
    lockDuration: 'PT1M'
    maxDeliveryCount: 10
    deadLetteringOnFilterEvaluationExceptions: false
    isClientAffine: true
    clientAffineProperties: {
      clientId: 'a'
      isDurable: true
      isShared: false
    }
  }
}

resource rule6 'Microsoft.ServiceBus/namespaces/topics/subscriptions/rules@2021-11-01' = {
  parent: subscription4
  name: 'Default'
  properties: {
    filterType: 'SqlFilter'
    sqlFilter: {
      sqlExpression: 'n < 1 OR n > 2'
    }
  }
}

resource subscription5 'Microsoft.ServiceBus/namespaces/topics/subscriptions@2021-11-01' = {
  parent: topic1
  name: 'audit$b$D'
  properties: {
    lockDuration: 'PT1M'
    maxDeliveryCount: 10
    deadLetteringOnFilterEvaluationExceptions: true
    isClientAffine: true
    clientAffineProperties: {
      clientId: 'b'
      isDurable: true
      isShared: true
    }
  }
}

// [RETRY] left out: topic "RETRY": queue "retry" has its name, as Service Bus ignores letter case and gives queues and topics one set of names
// [audit$a$D] left out: noLocal: the subscriber will get its own messages
// [events] left out: express: the Premium tier does not have it
// [events.>] left out: topic "events.>": there are no wildcards in Service Bus
// [has space] left out: queue "has space": a name in Service Bus starts and ends with an ASCII letter or a digit, and has besides only ., -, _ and /
// [long] left out: subscription "long": its rule "r" cannot be carried over: it has 1030 characters of SQL, and Service Bus takes 1024
// [retry] left out: the forward to "shop/orders" closes a circle, which one deployment cannot make: set it afterwards
// [shop/orders] left out: redelivery-delay: Service Bus redelivers at once
// [sssssssssssssssssssssssssssssssssssssssssssssssssss] left out: subscription "sssssssssssssssssssssssssssssssssssssssssssssssssss": such a name in Service Bus has at most 50 characters
// [stranded] left out: subscription "stranded": the target of its forward, "has space", is not there
// [timed] left out: subscription "timed": its rule "r" cannot be carried over: the parameter "@p": there is no constant for the date-time 1970-01-01T00:00:00Z
// [Consumer.A.VirtualTopic.X] changed: Service Bus has no virtual topics: give "VirtualTopic.X" a subscription that forwards to this queue
// [events] changed: duplicate-window is 20s, the nearest that Service Bus takes
// [namespace] changed: a queue or topic with no max-message-size gets Service Bus's 1024 KiB
// [namespace] changed: a queue or topic with no max-size gets Service Bus's 1 GiB
// [rules] changed: the rule $Default is named Default0, which receivers see in RuleName
// [rules] changed: a template's correlation filter compares only strings, so this one is in SQL, which fails on a property of another type
// [shop/orders] changed: lock-duration is 5m0s, the nearest that Service Bus takes
// [shop/orders] changed: auto-delete-on-idle is 5m0s, the nearest that Service Bus takes
// [shop/orders] changed: max-size is 2048 MiB, as Service Bus has only a few sizes
// [shop/orders] changed: keys keep their names and rights, but Azure gives them new values
// [audit$a$D] assumed: a rule made from a selector picks the same messages if their properties have the types that the selector implies, and their names the letter case that it uses
// [audit$a$D] assumed: n is a number
