package migrate

import "github.com/busbar-mq/busbar/core"

// This file is data: what Service Bus lacks, limits or does differently. docs/migration-checks.md lists it.

const (
	serviceBusDocs = "https://learn.microsoft.com/azure/service-bus-messaging/"

	pageQuotas       = serviceBusDocs + "service-bus-quotas"
	pageProtocol     = serviceBusDocs + "service-bus-amqp-protocol-guide"
	pageAMQPErrors   = serviceBusDocs + "service-bus-amqp-troubleshoot"
	pageThrottling   = serviceBusDocs + "service-bus-throttling"
	pageTransactions = serviceBusDocs + "service-bus-transactions"
	pagePrefetch     = serviceBusDocs + "service-bus-prefetch"
	pageLocks        = serviceBusDocs + "message-transfers-locks-settlement"
	pageTiers        = serviceBusDocs + "service-bus-premium-messaging"
	pageJMSGuide     = serviceBusDocs + "jms-developer-guide"
	pageJMSEntities  = serviceBusDocs + "java-message-service-20-entities"
	pageStandardJMS  = serviceBusDocs + "service-bus-java-how-to-use-jms-api-amqp"
	pageFromActiveMQ = serviceBusDocs + "migrate-jms-activemq-to-servicebus"
	pageNames        = "https://learn.microsoft.com/azure/azure-resource-manager/management/resource-name-rules"
	pageLockDuration = "https://learn.microsoft.com/dotnet/api/azure.messaging.servicebus.administration.createqueueoptions.lockduration"

	notAName = "It would take the whole text for one name, and refuse that for its characters."
)

// Connections and links.
var (
	checkSTOMP = define(Check{
		ID: "stomp", Title: "A STOMP client", Severity: Breaks, tiers: bothTiers, refusal: core.NotAllowed, Source: pageFromActiveMQ,
		Effect: "It does not speak STOMP, so the client could not connect.",
		Advice: "Move the client to AMQP 1.0, or keep it on Busbar behind a bridge.",
	})
	checkIdleProducer = define(Check{
		ID: "idle-producer", Title: "A producer is idle for ten minutes", Severity: Breaks, tiers: bothTiers, Source: pageAMQPErrors,
		Effect:   "It would detach the link, and the producer's next send would throw.",
		Advice:   "Open a producer for each piece of work. With Spring's CachingConnectionFactory, call setCacheProducers(false).",
		Enforced: "The link is detached",
	})
	checkIdleConnection = define(Check{
		ID: "idle-connection", Title: "A connection has no producer or consumer", Severity: Differs, tiers: bothTiers, Source: pageAMQPErrors,
		Effect:   "It would close the connection five minutes after its last link, or after one minute if it never had one.",
		Advice:   "Make sure that the client reconnects, as it does with a failover: URL, or close connections that are not in use.",
		Enforced: "The connection is closed",
	})
	checkConnections = define(Check{
		ID: "connection-count", Title: "More than 5,000 connections", Severity: Breaks, tiers: bothTiers, refusal: core.OverLimit, Source: pageQuotas,
		Effect: "It would refuse the further connections.",
		Advice: "Share a connection among sessions, or spread the clients over namespaces.",
	})
	checkThrottling = define(Check{
		ID: "throttling", Title: "More than 1,000 operations a second", Severity: Breaks, tiers: standard, Source: pageThrottling,
		Effect:   "It would answer \"server busy\" for the rest of that second. Each message sent or received counts, and each filter that a send meets.",
		Advice:   "Retry with back-off, as the Azure SDKs do and JMS does not; slow down; or choose Premium.",
		Enforced: "Sends are refused as busy; deliveries count, but go on",
	})
)

// Names, and what legacy brokers read into them.
var (
	checkName = define(Check{
		ID: "entity-name", Title: "A queue or topic has a name that is not allowed", Severity: Breaks, tiers: bothTiers, refusal: core.Invalid, Source: pageNames,
		Effect: "It would not create the entity.",
		Advice: "Use up to 260 ASCII letters, digits and . - _, in parts between single slashes, with a letter or digit at each end.",
	})
	checkSubscriptionName = define(Check{
		ID: "subscription-name", Title: "A subscription has a name that is not allowed", Severity: Breaks, tiers: bothTiers, refusal: core.Invalid, Source: pageNames,
		Effect:      "It would not create the subscription.",
		Advice:      "Use up to 50 ASCII letters, digits and . - _, with a letter or digit at each end.",
		Unconfirmed: "The rule is stated for subscriptions in general, not for those that JMS makes.",
	})
	checkNameCase = define(Check{
		ID: "name-case", Title: "Two names differ only in letter case", Severity: Breaks, tiers: bothTiers, refusal: core.Exists, Source: pageNames,
		Effect: "It would take them for one entity, and mix their messages.",
		Advice: "Rename one of them.",
	})
	checkSharedName = define(Check{
		ID: "shared-name", Title: "A queue and a topic have the same name", Severity: Breaks, tiers: bothTiers, refusal: core.Exists, Source: pageProtocol,
		Effect:      "An address is only a name there, so it could not have both.",
		Advice:      "Rename one of them.",
		Unconfirmed: "The page shows that an address has no kind, but does not state the rule.",
	})
	checkWildcard = define(Check{
		ID: "wildcard", Title: "A destination has a wildcard", Severity: Breaks, tiers: bothTiers, refusal: core.Invalid, Source: pageNames,
		Effect: notAName,
		Advice: "Publish to one topic with the varying words as properties, and subscribe with a selector or a rule.",
	})
	checkComposite = define(Check{
		ID: "composite-destination", Title: "A destination is a list", Severity: Breaks, tiers: bothTiers, refusal: core.Invalid, Source: pageNames,
		Effect: notAName,
		Advice: "Send to each in one transaction, or to a topic whose subscriptions forward to them.",
	})
	checkOptions = define(Check{
		ID: "destination-options", Title: "A destination has options, such as ?consumer.exclusive", Severity: Breaks, tiers: bothTiers, refusal: core.Invalid, Source: pageNames,
		Effect: notAName,
		Advice: "Use the bare name. In place of an exclusive consumer, run one consumer, or use sessions through an Azure SDK.",
	})
	checkPrefix = define(Check{
		ID: "qualified-name", Title: "A destination is written as queue://name or address::queue", Severity: Breaks, tiers: bothTiers, refusal: core.Invalid, Source: pageNames,
		Effect: notAName,
		Advice: "Use the bare name, with createQueue or createTopic.",
	})
	checkVirtualTopic = define(Check{
		ID: "virtual-topic", Title: "A consumer reads a virtual topic's queue", Severity: Breaks, tiers: bothTiers, refusal: core.NotAllowed, Source: pageJMSEntities,
		Effect:      "The name would mean nothing to it, so the queue would stay empty and the topic's messages would be lost.",
		Advice:      "Consume from a shared durable subscription, or declare a subscription that forwards to the queue.",
		Unconfirmed: "Microsoft's list of JMS entities has no virtual topics, but no page rules them out.",
	})
)

// Consumers.
var (
	checkLockExpiry = define(Check{
		ID: "lock-expiry", Title: "A consumer holds a message for longer than its lock", Severity: Breaks, tiers: bothTiers, Source: pagePrefetch,
		Effect:   "The lock would run out, in the prefetch buffer too. The message would be delivered again, and in the end become a dead letter.",
		Advice:   "Set jms.prefetchPolicy.all=0, acknowledge or commit sooner, or raise the entity's lock-duration, to five minutes at most.",
		Enforced: "Locks last for the entity's lock-duration",
	})
	checkLockDuration = define(Check{
		ID: "lock-duration", Title: "A consumer's entity locks for more than five minutes", Severity: Breaks, tiers: bothTiers, Source: pageLockDuration,
		Effect: "It would not create the entity with that setting.",
		Advice: "Lower it. Work that takes longer needs an Azure SDK, which renews its locks.",
	})
	checkNoLocal = define(Check{
		ID: "no-local", Title: "A subscriber asks for noLocal", Severity: Breaks, tiers: bothTiers, Source: pageJMSEntities,
		Effect:   "It would ignore that, so the client would receive its own messages.",
		Advice:   "Put the sender's name in a property, and leave it out with a selector.",
		Enforced: "Ignored",
	})
	checkSelectorKeyword = define(Check{
		ID: "selector-keyword", Title: "A selector has LIKE or BETWEEN", Severity: Breaks, tiers: premium, refusal: core.Invalid, Source: pageJMSGuide,
		Effect: "Its selectors have neither keyword.",
		Advice: "Write BETWEEN as >= and <=. For LIKE, send the part that matters as a property, or declare a subscription with a rule.",
	})
	checkSelectorPrefix = define(Check{
		ID: "selector-prefix", Title: "A selector starts with one of ActiveMQ's prefixes", Severity: Breaks, tiers: premium, refusal: core.Invalid, Source: pageJMSGuide,
		Effect:      "The selector would not parse.",
		Advice:      "Drop the prefix, send numbers as numbers, and keep hyphens out of property names.",
		Unconfirmed: "The prefixes are not JMS, and no page mentions them.",
	})
	checkSelectorLength = define(Check{
		ID: "selector-length", Title: "A selector has more than 1,024 characters", Severity: Breaks, tiers: premium, refusal: core.Invalid, Source: pageQuotas,
		Effect:      "It would refuse the consumer.",
		Advice:      "Shorten it, or declare a subscription with several rules.",
		Unconfirmed: "The limit is stated for SQL filters, not for selectors.",
	})
	checkSessionEntity = define(Check{
		ID: "session-entity", Title: "A JMS consumer reads an entity that requires sessions", Severity: Breaks, tiers: bothTiers, refusal: core.NotAllowed, Source: pageJMSGuide,
		Effect: "It would refuse the consumer.",
		Advice: "Receive with an Azure SDK, or use an entity without sessions.",
	})
	checkDeferral = define(Check{
		ID: "deferral", Title: "A consumer returns a message as undeliverable here", Severity: Breaks, tiers: bothTiers, Source: pageJMSGuide,
		Effect:   "It would defer the message, and JMS cannot receive a deferred one. Qpid JMS does this past its redelivery limit, and to a message that expires while prefetched.",
		Advice:   "Leave the limit to the entity's max-delivery-count or set jms.redeliveryPolicy.outcome=REJECTED, and prefetch less.",
		Enforced: "The message is deferred",
	})
	checkRedeliveryDelay = define(Check{
		ID: "redelivery-delay", Title: "A consumer's entity has a redelivery delay", Severity: Differs, tiers: bothTiers, Source: pageLocks,
		Effect:      "A message that fails would be back at once, and could use up its deliveries within moments.",
		Advice:      "Wait in the consumer, or send the message again with a delivery delay.",
		Unconfirmed: "The page says that an abandoned message is unlocked at once, but not that no setting changes this.",
	})
)

// Messages and transactions.
var (
	checkPriority = define(Check{
		ID: "priority", Title: "A message has a priority", Severity: Differs, tiers: bothTiers, Source: pageProtocol,
		Effect:   "It has no use for that field, so the message would wait its turn.",
		Advice:   "Send urgent messages to a queue or subscription of their own.",
		Enforced: "Ignored",
	})
	checkGroup = define(Check{
		ID: "message-group", Title: "A message has a JMSXGroupID", Severity: Breaks, tiers: bothTiers, Source: pageProtocol,
		Effect:   "It uses the ID only where sessions are required, so competing consumers would get a group's messages out of order.",
		Advice:   "Drop the ID and run one consumer, or require sessions and receive with an Azure SDK.",
		Enforced: "Ignored",
	})
	checkLegacyDelay = define(Check{
		ID: "legacy-delay", Title: "A message is scheduled in ActiveMQ's way", Severity: Breaks, tiers: bothTiers, Source: pageJMSGuide,
		Effect:      "It would carry the property like any other, and deliver the message at once.",
		Advice:      "Call setDeliveryDelay on the producer. On Standard, schedule with an Azure SDK.",
		Enforced:    "Ignored",
		Unconfirmed: "The page gives only setDeliveryDelay, but does not rule ActiveMQ's properties out.",
	})
	checkMessageSize = define(Check{
		ID: "message-size", Title: "A message is larger than the tier allows", Severity: Breaks, tiers: bothTiers, refusal: core.TooLarge, Source: pageQuotas,
		Effect: "It would refuse the send. With its properties, a message may have 256 KB on Standard and 100 MB on Premium.",
		Advice: "Store the body elsewhere and send a reference, or split it.",
	})
	checkLargeMessage = define(Check{
		ID: "large-message", Title: "A message is larger than an entity's default of 1 MB", Severity: Breaks, tiers: premium, refusal: core.TooLarge, Source: pageQuotas,
		Effect: "It would refuse the send.",
		Advice: "Declare the queue or topic with a max-message-size, here and on the target.",
	})
	checkPropertySize = define(Check{
		ID: "property-size", Title: "A property has more than 32 KB, or all have more than 64 KB", Severity: Breaks, tiers: bothTiers, refusal: core.TooLarge, Source: pageQuotas,
		Effect: "It would refuse the send.",
		Advice: "Move the data into the body.",
	})
	checkIDLength = define(Check{
		ID: "id-length", Title: "A message ID or session ID has more than 128 characters", Severity: Breaks, tiers: bothTiers, refusal: core.Invalid, Source: pageQuotas,
		Effect: "It would refuse the send.",
		Advice: "Use a shorter ID, or a hash of it.",
	})
	checkTransactionSize = define(Check{
		ID: "transaction-size", Title: "A transaction sends more than 100 messages", Severity: Breaks, tiers: bothTiers, refusal: core.OverLimit, Source: pageQuotas,
		Effect: "It would refuse the 101st.",
		Advice: "Commit after every 100, and make the work safe to repeat.",
	})
	checkTransactionTime = define(Check{
		ID: "transaction-timeout", Title: "A transaction is open for two minutes", Severity: Breaks, tiers: bothTiers, refusal: core.NotAllowed, Source: pageTransactions,
		Effect:   "The transaction would time out, counted from its first operation.",
		Advice:   "Do the slow work before the first send or receive, or commit in parts.",
		Enforced: "The commit rolls back",
	})
)

// Entities.
var (
	checkEntitySize = define(Check{
		ID: "entity-size", Title: "A queue or topic is fuller than the tier allows", Severity: Breaks, tiers: bothTiers, refusal: core.OverLimit, Source: pageQuotas,
		Effect: "It would refuse sends at the entity's maximum size: at most 80 GB on Premium, and 5 GB on Standard without partitions.",
		Advice: "Consume sooner, give messages a time to live, or spread them over entities.",
	})
	checkEntityCount = define(Check{
		ID: "entity-count", Title: "More queues and topics than a namespace can have", Severity: Breaks, tiers: bothTiers, refusal: core.OverLimit, Source: pageQuotas,
		Effect: "It would create no more than 10,000 on Standard, or 16,000 on the largest Premium namespace.",
		Advice: "Merge destinations and tell messages apart by a property, or use several namespaces.",
	})
	checkMessagingUnits = define(Check{
		ID: "messaging-units", Title: "More than 1,000 queues and topics", Severity: Differs, tiers: premium, Source: pageQuotas,
		Effect: "It allows 1,000 for each messaging unit.",
		Advice: "Order enough units.",
	})
	checkSubscriptionCount = define(Check{
		ID: "subscription-count", Title: "A topic has more than 2,000 subscriptions", Severity: Breaks, tiers: bothTiers, refusal: core.OverLimit, Source: pageQuotas,
		Effect: "It would refuse the further ones.",
		Advice: "Share subscriptions, or forward to a second level of topics.",
	})
	checkFilterCount = define(Check{
		ID: "filter-count", Title: "A topic has more than 2,000 SQL filters", Severity: Breaks, tiers: bothTiers, Source: pageQuotas,
		Effect: "It would refuse the further ones.",
		Advice: "Use correlation filters, of which a topic may have 100,000.",
	})
	checkExpress = define(Check{
		ID: "express", Title: "A producer's entity is express", Severity: Differs, tiers: premium, Source: pageTiers,
		Effect: "It has no express entities, so each send would wait for storage.",
		Advice: "Turn express off.",
	})
)

// Standard has only a part of JMS 1.1.
var (
	checkAutoCreate = define(Check{
		ID: "undeclared-entity", Title: "A queue or topic is created by using it", Severity: Breaks, tiers: standard, refusal: core.NotFound, Source: pageStandardJMS,
		Effect: "It would answer that the entity was not found.",
		Advice: "Declare it, here and on the target. \"busbar migrate export\" writes both.",
	})
	checkTemporary = define(Check{
		ID: "temporary-destination", Title: "A temporary queue or topic", Severity: Breaks, tiers: standard, refusal: core.NotAllowed, Source: pageStandardJMS,
		Effect: "It has none.",
		Advice: "Declare a reply queue for each client, with auto-delete-on-idle.",
	})
	checkTopicSubscriber = define(Check{
		ID: "topic-subscriber", Title: "A consumer subscribes to a topic", Severity: Breaks, tiers: standard, refusal: core.NotAllowed, Source: pageStandardJMS,
		Effect: "It makes no subscriptions for clients, durable or not.",
		Advice: "Declare a subscription, and consume from the queue TOPIC/Subscriptions/NAME.",
	})
	checkSelector = define(Check{
		ID: "selector", Title: "A consumer has a selector", Severity: Breaks, tiers: standard, refusal: core.NotAllowed, Source: pageStandardJMS,
		Effect: "It has no selectors.",
		Advice: "Send to a topic, and declare a subscription with a rule for each selector.",
	})
	checkBrowser = define(Check{
		ID: "browser", Title: "A queue is browsed", Severity: Breaks, tiers: standard, refusal: core.NotAllowed, Source: pageStandardJMS,
		Effect: "It has no queue browsers.",
		Advice: "Peek with an Azure SDK.",
	})
	checkSharedSession = define(Check{
		ID: "shared-session", Title: "A JMS session has several producers and consumers", Severity: Breaks, tiers: standard, Source: pageStandardJMS,
		Effect: "It allows one producer or consumer in a session.",
		Advice: "Give each a session of its own.",
	})
	checkDeliveryDelay = define(Check{
		ID: "delivery-delay", Title: "A message has a JMS delivery delay", Severity: Breaks, tiers: standard, refusal: core.NotAllowed, Source: pageTiers,
		Effect:      "Delivery delay is JMS 2.0, which only Premium has.",
		Advice:      "Schedule the message with an Azure SDK.",
		Unconfirmed: "No page says what Standard does with such a message.",
	})
	checkCrossEntity = define(Check{
		ID: "cross-entity-transaction", Title: "A JMS transaction spans entities", Severity: Breaks, tiers: standard, Source: pageTransactions,
		Effect:      "A transaction there covers one entity, unless its sends go via that entity.",
		Advice:      "Use an Azure SDK's cross-entity transactions, or choose Premium.",
		Unconfirmed: "Microsoft promises these to JMS on Premium, and says nothing of Standard.",
	})
)

var blindSpots = []BlindSpot{
	{"XA and JTA", "Service Bus has no distributed transactions, and Qpid JMS never asks for one. Search for XAConnectionFactory, and use an outbox table instead.", bothTiers},
	{"Client-side redelivery policies", "ActiveMQ's RedeliveryPolicy and Session.recover() replay inside the client. Service Bus counts deliveries itself, against max-delivery-count.", bothTiers},
	{"The old client's own API", "BlobMessage, advisory topics, MQ's headers and exits, and options in the old connection URL went when the application changed to Qpid JMS. Check what relied on them.", bothTiers},
	{"Code that did not run", "Only what clients did is checked. Run the error paths, the month's end and the quiet night too.", bothTiers},
	{"Latency", "Each call crosses a network to the cloud, so sending or receiving one at a time is slower there.", bothTiers},
	{"Logins and firewalls", "Service Bus needs TLS on port 5671 and a key or an Entra identity.", bothTiers},
	{"Creating entities", "A JMS client needs the Manage right to create queues, topics and subscriptions by using them.", premium},
	{"Service upgrades", "They delete temporary queues and topics. Provoke dropped connections to see how clients recover.", premium},
	{"Capacity", "Premium throttles by the load on its messaging units, which only a test on the service shows.", premium},
	{"receiveNoWait", "Standard does not have it. Receive with a short timeout.", standard},
}
