openapi: 3.1.0
info:
  title: Busbar
  version: "1"
  description: |
    Administers a Busbar broker.

    A name in a path is one segment: percent-encode it, and write its slashes as `%2F` or `~`. A name is looked up as it
    is written, then with `/` for `~`, and each of those exactly before ignoring case.

    Every POST, PUT and PATCH needs `Content-Type: application/json`. An unknown field or query parameter is an error.
    Times are in RFC 3339 form. Lists hold only what the caller has some right on. No reply but a backup holds a secret.
security: [{basic: []}, {sas: []}, {}]

paths:
  /api/openapi.yaml:
    get:
      summary: This description
      security: []
      responses: {"200": {description: The description, content: {application/yaml: {}}}}
  /api/status:
    get:
      summary: The broker's state, and who the caller is
      responses:
        "200": {description: The state, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: &error {$ref: "#/components/responses/Error"}
  /api/counts:
    get:
      summary: Live counts, for polling
      description: Rates are differences between two replies. Names that are missing or hidden are left out.
      parameters:
        - {name: queue, in: query, description: May be repeated, schema: &names {type: array, items: {type: string}}}
        - {name: topic, in: query, schema: *names}
        - {name: subscription, in: query, description: "A path, such as prices/Subscriptions/large", schema: *names}
      responses:
        "200": {description: The counts, content: {application/json: {schema: {$ref: "#/components/schemas/LiveCounts"}}}}
        default: *error
  /api/properties:
    get:
      summary: The properties that each kind of entity has, with their defaults
      responses:
        "200":
          description: By kind
          content: {application/json: {schema: {type: object, properties: {queue: &properties {$ref: "#/components/schemas/Properties"}, topic: *properties, subscription: *properties}}}}
        default: *error

  /api/queues:
    get:
      summary: List queues
      parameters: &listing
        - &search {$ref: "#/components/parameters/search"}
        - {$ref: "#/components/parameters/having"}
        - {$ref: "#/components/parameters/sort"}
        - &skip {$ref: "#/components/parameters/skip"}
        - &limit {$ref: "#/components/parameters/limit"}
      responses: &entities
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/EntityPage"}}}}
        default: *error
    post:
      summary: Create a queue (Manage, and Send on what it forwards to)
      requestBody: &newEntity {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewEntity"}}}}
      responses: &created
        "201": &entity {description: The entity, content: {application/json: {schema: {$ref: "#/components/schemas/Entity"}}}}
        default: *error
  /api/queues/{queue}:
    parameters: [&queue {name: queue, in: path, required: true, schema: {type: string}}]
    get: {summary: Show a queue, responses: &shown {"200": *entity, default: *error}}
    patch:
      summary: Change the given properties of a queue (Manage)
      requestBody: &update {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EntityUpdate"}}}}
      responses: *shown
    delete: {summary: Delete a queue with its messages (Manage), responses: &done {"204": {description: Done}, default: *error}}
  /api/queues/{queue}/send:
    parameters: [*queue]
    post:
      summary: Send a message to a queue that exists (Send)
      requestBody: &newMessage {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewMessage"}}}}
      responses: &sent
        "200": {description: Stored, content: {application/json: {schema: {$ref: "#/components/schemas/Sent"}}}}
        default: *error

  /api/topics:
    get: {summary: List topics, parameters: *listing, responses: *entities}
    post: {summary: Create a topic (Manage), requestBody: *newEntity, responses: *created}
  /api/topics/{topic}:
    parameters: [&topic {name: topic, in: path, required: true, schema: {type: string}}]
    get: {summary: Show a topic, responses: *shown}
    patch: {summary: Change the given properties of a topic (Manage), requestBody: *update, responses: *shown}
    delete: {summary: Delete a topic with its subscriptions (Manage), responses: *done}
  /api/topics/{topic}/send:
    parameters: [*topic]
    post: {summary: Send a message to a topic that exists (Send), requestBody: *newMessage, responses: *sent}

  /api/subscriptions:
    get: {summary: List the subscriptions of all topics, parameters: *listing, responses: *entities}
  /api/topics/{topic}/subscriptions:
    parameters: [*topic]
    get: {summary: List a topic's subscriptions, parameters: *listing, responses: *entities}
    post: {summary: Create a subscription (Manage), requestBody: *newEntity, responses: *created}
  /api/topics/{topic}/subscriptions/{subscription}:
    parameters: [*topic, &subscription {name: subscription, in: path, required: true, schema: {type: string}}]
    get: {summary: Show a subscription, responses: *shown}
    patch: {summary: Change the given properties of a subscription (Manage), requestBody: *update, responses: *shown}
    delete: {summary: Delete a subscription with its messages (Manage), responses: *done}

  /api/topics/{topic}/subscriptions/{subscription}/rules:
    parameters: [*topic, *subscription]
    get:
      summary: List rules by name (Listen)
      parameters: [*search, *skip, *limit]
      responses:
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/RulePage"}}}}
        default: *error
    post:
      summary: Add a rule (Manage)
      requestBody: &newRule {required: true, content: {application/json: {schema: &ruleSchema {$ref: "#/components/schemas/Rule"}}}}
      responses: {"201": &rule {description: The rule, content: {application/json: {schema: *ruleSchema}}}, default: *error}
  /api/topics/{topic}/subscriptions/{subscription}/rules/{rule}:
    parameters: [*topic, *subscription, {name: rule, in: path, required: true, schema: {type: string}}]
    get: {summary: Show a rule (Listen), responses: &ruleShown {"200": *rule, default: *error}}
    patch:
      summary: Change a rule (Manage)
      description: A filter of any kind replaces the old one, and so do parameters. An empty action removes it. The rest stays.
      requestBody: *newRule
      responses: *ruleShown
    delete: {summary: Remove a rule (Manage), responses: *done}

  /api/messages/{source}:
    parameters: [&source {$ref: "#/components/parameters/source"}]
    get:
      summary: Peek at messages, or at dead letters (Listen)
      parameters:
        - {name: from, in: query, description: The first sequence number, schema: {type: integer, default: 0}}
        - {name: limit, in: query, description: A page of large messages may be shorter, schema: {type: integer, default: 50, maximum: 1000}}
        - {name: session, in: query, description: Only this session's, schema: {type: string}}
        - &bodyLimit {name: bodyLimit, in: query, description: Bodies are cut to about this many bytes, schema: {type: integer, default: 4096, maximum: 1048576}}
      responses:
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/MessagePage"}}}}
        default: *error
  /api/messages/{source}/{sequence}:
    parameters: [*source, &sequence {name: sequence, in: path, required: true, schema: {type: integer}}]
    get:
      summary: Show one message (Listen)
      parameters: [*bodyLimit]
      responses:
        "200": {description: The message, content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
        default: *error
  /api/messages/{source}/{sequence}/body:
    parameters: [*source, *sequence]
    get:
      summary: Download a whole body (Listen)
      description: Text and bytes come as they are. Any other body comes as the JSON of its Value or, past 16 MiB of that, as the encoded AMQP message.
      responses: {"200": {description: An attachment, content: {application/octet-stream: {}}}, default: *error}
  /api/messages/{source}/purge:
    parameters: [*source]
    post:
      summary: Remove every message that is waiting now (Manage)
      description: Those that a consumer holds stay, and so do scheduled ones.
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false}}}}
      responses: &progress
        "200":
          description: One Progress on each line, the last with `finished` or `error`. The work stops if the client leaves.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Progress"}}}
        default: *error
  /api/messages/{source}/remove:
    parameters: [*source]
    post:
      summary: Remove the given messages, all or none (Manage)
      description: No consumer may hold any of them, and either all or none must be scheduled.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Removal"}}}}
      responses: *progress
  /api/messages/{source}/resubmit:
    parameters: [*source]
    post:
      summary: Give dead letters back to where they died (Manage, and Send on that place)
      description: The source is a dead-letter queue, or a queue that dead letters were forwarded to.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Resubmission"}}}}
      responses: *progress

  /api/topics/{topic}/explain:
    parameters: [*topic]
    post:
      summary: Say which of a topic's subscriptions would take a message, and why
      description: Nothing is sent. It shows those that the caller may listen to, the takers first.
      parameters: [*search, *skip, *limit]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Sample"}}}}
      responses:
        "200": {description: The routing, content: {application/json: {schema: {$ref: "#/components/schemas/Routing"}}}}
        default: *error
  /api/explain:
    post:
      summary: Try an unsaved rule or selector on a message
      description: A rule that does not compile is a 400, with `line` and `column` if the mistake has a place.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Trial"}}}}
      responses:
        "200": {description: The verdict, content: {application/json: {schema: {$ref: "#/components/schemas/Verdict"}}}}
        default: *error

  /api/topology:
    get:
      summary: Entities and bridges, and the ways that messages take between them
      description: Queues that are joined to nothing are left out, unless one is the focus.
      parameters:
        - {name: focus, in: query, description: "Start from the node with exactly this id, in place of a search. The nearest come first", schema: {type: string}}
        - {name: search, in: query, description: "Start from the nodes whose paths have this text, and add all that is joined to them", schema: {type: string}}
        - {name: limit, in: query, description: The most nodes, schema: {type: integer, default: 300, maximum: 5000}}
      responses:
        "200": {description: The graph, content: {application/json: {schema: {$ref: "#/components/schemas/Topology"}}}}
        default: *error
  /api/connections:
    get:
      summary: List connections with their consumers, oldest first (Manage on the namespace)
      parameters:
        - {name: search, in: query, description: "Text in the address, user, client ID, product, protocol or a consumer's source", schema: {type: string}}
        - *skip
        - *limit
      responses:
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/ConnectionPage"}}}}
        default: *error
  /api/audit:
    get:
      summary: The audit trail, newest first (Manage on the namespace)
      parameters:
        - {name: before, in: query, description: Only events with lower numbers, schema: {type: integer}}
        - {name: search, in: query, description: "Text in the user, action or target", schema: {type: string}}
        - *limit
      responses:
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}}
        default: *error
  /api/migration:
    get:
      summary: What would break on the broker's target; not found without one (Manage on the namespace)
      responses:
        "200": {description: The report, content: {application/json: {schema: {$ref: "#/components/schemas/MigrationReport"}}}}
        default: *error
    delete: {summary: Forget the report's findings and peaks (Manage on the namespace), responses: *done}
  /api/export:
    get:
      summary: Write the entities and rules as a file (Manage on the namespace)
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [yaml, emulator, bicep], default: yaml}}
        - {name: secrets, in: query, description: Put the keys of entities in the YAML, schema: {type: boolean, default: false}}
      responses:
        "200":
          description: The file's text, what it holds, and notes on what did not carry over as it is
          content:
            application/json:
              schema:
                type: object
                properties:
                  text: {type: string}
                  queues: {type: integer}
                  topics: {type: integer}
                  subscriptions: {type: integer}
                  notes:
                    type: array
                    items:
                      type: object
                      properties:
                        level: {type: string, enum: [left out, changed, assumed, ignored]}
                        text: {type: string}
                        places: {type: array, items: {type: object, properties: {entity: {type: string}}}}
        default: *error

  /api/backup:
    get:
      summary: Download a backup (Manage on the namespace)
      description: It holds entity keys and the passwords of bridges. A failure part of the way breaks the connection.
      responses:
        "200":
          description: A tar archive
          headers: {Busbar-Size-Hint: {description: About how many bytes will come, schema: {type: integer}}}
          content: {application/x-tar: {}}
        default: *error

  /api/cluster:
    get:
      summary: Show the cluster, as its leader sees it or else as this node does
      responses: {"200": {description: The cluster, content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}, default: *error}
  /api/cluster/handover:
    post:
      summary: Make another node the leader
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, properties: {to: {type: string, description: "By default, the node that is furthest on"}}}}}
      responses:
        "202": {description: The change has begun, content: {application/json: {schema: {type: object, properties: {leader: {type: string}}}}}}
        default: *error
  /api/cluster/nodes/{node}:
    parameters: [{name: node, in: path, required: true, schema: {type: string}}]
    delete: {summary: Take a node out of the cluster for good, responses: *done}
  /api/dump:
    get:
      summary: The messages of entities as a message file, changing nothing (Listen on each)
      description: docs/message-files.md has the format. A failure part of the way breaks the connection.
      parameters:
        - name: source
          in: query
          description: |
            A queue, topic or subscription with all that it holds, or one's `/$DeadLetterQueue` alone. May be repeated.
            Without any it is every entity, which needs Listen on the namespace.
          schema: *names
      responses:
        "200":
          description: One message a line
          headers: {Busbar-Count-Hint: {description: About how many messages will come, schema: {type: integer}}}
          content: {application/jsonl: {}}
        default: *error
  /api/recording:
    get:
      summary: Recorded traffic as a message file (Manage on the namespace)
      description: Refused with 409 unless the broker was started with `--record`. To follow the recording, ask again from `Busbar-Next`.
      parameters:
        - {name: from, in: query, description: "`0` for the oldest message that is kept, `now`, or an earlier reply's `Busbar-Next`", schema: {type: string, default: "0"}}
        - {name: entity, in: query, description: "Only what was sent to a name that fits this pattern, in which `*` is any text. May be repeated", schema: *names}
      responses:
        "200":
          description: One message a line, up to the present
          headers:
            Busbar-Next: {description: Where the next request starts, schema: {type: integer}}
            Busbar-Gaps: {description: "A trailer. Above 0, messages are missing: too large to record, damaged, or pushed out unread", schema: {type: integer}}
          content: {application/jsonl: {}}
        default: *error

  /api/test/reset:
    post:
      summary: Make the broker as it was at its first start
      description: Like all calls below /api/test, it needs Manage on the namespace, and is refused with 409 unless the broker was started with `--test-controls`.
      requestBody: {required: true, content: {application/json: {schema: {type: object, maxProperties: 0}}}}
      responses: *done
  /api/test/clock:
    get:
      summary: The broker's clock
      responses: &clock
        "200": {description: The clock, content: {application/json: {schema: {$ref: "#/components/schemas/Clock"}}}}
        default: *error
    post:
      summary: Move the clock forward. What falls due has happened when the reply comes
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ClockMove"}}}}
      responses: *clock
  /api/test/faults:
    get:
      summary: List the faults, with how often each has struck
      responses:
        "200":
          description: All of them
          content: {application/json: {schema: {type: object, properties: {total: {type: integer}, items: {type: array, items: &faultSchema {$ref: "#/components/schemas/Fault"}}}}}}
        default: *error
    post:
      summary: Put a fault in force
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewFault"}}}}
      responses: {"201": {description: The fault, content: {application/json: {schema: *faultSchema}}}, default: *error}
    delete: {summary: Remove all faults, responses: *done}
  /api/test/faults/{fault}:
    parameters: [{name: fault, in: path, required: true, schema: {type: integer}}]
    delete: {summary: Remove a fault, responses: *done}

  /api/bridges:
    get:
      summary: List bridges (Manage on the namespace, as for all bridge calls)
      responses:
        "200":
          description: All of them
          content: {application/json: {schema: {type: object, properties: {bridges: {type: array, items: &bridgeSchema {$ref: "#/components/schemas/Bridge"}}}}}}
        default: *error
    post:
      summary: Create a bridge, which lasts through restarts
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewBridge"}}}}
      responses: {"201": &bridge {description: The bridge, content: {application/json: {schema: *bridgeSchema}}}, default: *error}
  /api/bridges/{bridge}:
    parameters: [{name: bridge, in: path, required: true, schema: {type: string}}]
    get: {summary: Show a bridge, responses: {"200": *bridge, default: *error}}
    delete: {summary: Delete a bridge that was made at run time, responses: *done}

components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: "A user and password, or a key's name and the key"}
    sas: {type: apiKey, in: header, name: Authorization, description: "SharedAccessSignature sr=..."}
  parameters:
    search: {name: search, in: query, description: "Text in the name or path, in any letter case", schema: {type: string}}
    having: {name: having, in: query, description: Only those with some of these, schema: {enum: [active, scheduled, deadLetters, consumers]}}
    sort:
      name: sort
      in: query
      description: "name, or a field of Counts. With - in front, the highest come first"
      schema: {type: string, default: name}
    skip: {name: skip, in: query, schema: {type: integer, default: 0}}
    limit: {name: limit, in: query, schema: {type: integer, default: 100, maximum: 1000}}
    source:
      name: source
      in: path
      required: true
      description: |
        As one segment: `orders`, `prices/Subscriptions/large`, or either with `/$DeadLetterQueue`.
        A topic's name stands for its scheduled messages, and needs `topic://` in front if a queue has it too.
      schema: {type: string}
  responses:
    Error:
      description: "A refusal: 400, 401, 403, 404, 405, 409, 413, 415, 500, 503 or 507"
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Cluster:
      type: object
      properties:
        node: {type: string, description: The node whose view this is}
        role: {enum: [joining, learner, follower, candidate, leader, stopped]}
        term: {type: integer}
        leader: {type: string, description: Absent while no node is known to serve}
        waiting: {type: string, description: Why there is no cluster yet}
        committed: {type: integer, description: The last entry of the log that a majority has}
        stored: {type: integer, description: The last entry that this node has}
        storedTerm: {type: integer, description: The term of that entry}
        members:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              id: {type: integer, description: Changes when the node joins afresh}
              address: {type: string, description: Where its peers reach it}
              clients: {type: string, description: Where it says that clients do}
              role: {enum: [learner, follower, leader]}
              state: {enum: [up, unreachable, receiving-snapshot, unknown]}
              lag: {type: integer, description: Committed entries that it lacks. Only the leader knows}
    Error:
      type: object
      required: [error, code]
      properties:
        error: &string {type: string}
        code: {enum: [invalid, unauthenticated, no-leader, forbidden, not-found, exists, conflict, too-large, over-limit, internal]}
        line: &integer {type: integer}
        column: *integer
    Status:
      type: object
      properties:
        version: *string
        namespace: *string
        started: &time {type: string, format: date-time}
        storage: {enum: [disk, memory]}
        leader: {type: string, description: "In a cluster, the node that serves"}
        refusal: {type: string, description: "Why sends are refused, if they are"}
        open: {type: boolean, description: The broker asks for no login}
        user: *string
        manager: {type: boolean, description: The caller may manage the whole namespace}
        target: {type: string, description: "The broker that clients are held against, if there is one"}
        totals: &totals {$ref: "#/components/schemas/Totals"}
        memory:
          type: object
          description: >-
            For a manager. In bytes: the budget, what the process holds, the part of the budget that can be charged,
            and the four uses that are charged to it. Then the connections closed and the requests refused for memory.
          properties:
            {limit: *integer, process: *integer, room: *integer, connections: *integer, held: *integer, entities: *integer, indexes: *integer,
             evictions: *integer, refusals: *integer}
    Totals:
      type: object
      description: Over what the caller may see. `in` and what follows count from the broker's start. The last two are 0 except for a manager.
      properties:
        {queues: *integer, topics: *integer, subscriptions: *integer, active: *integer, scheduled: *integer, deadLetters: *integer, bytes: *integer,
         consumers: *integer, in: *integer, out: *integer, deadLettered: *integer, expired: *integer, duplicates: *integer, connections: *integer, bridges: *integer}
    Counts:
      type: object
      description: "`active` includes `ready` and `locked`. `in` and what follows count from the broker's start. A topic's messages are in its subscriptions."
      properties:
        {active: *integer, ready: *integer, locked: *integer, scheduled: *integer, deadLetters: *integer, bytes: *integer, consumers: *integer,
         subscriptions: *integer, sessions: *integer, in: *integer, out: *integer, deadLettered: *integer, expired: *integer, duplicates: *integer}
    LiveCounts:
      type: object
      properties:
        time: *time
        totals: *totals
        entities:
          type: array
          items: {type: object, properties: {kind: &kind {enum: [queue, topic, subscription]}, path: *string, counts: &counts {$ref: "#/components/schemas/Counts"}}}
    Properties:
      type: object
      description: |
        Named and spelled as in the configuration file. Replies have all that apply to the entity's kind.
        In a request, null restores the default.
      properties:
        lock-duration: &duration {type: string, examples: [500ms, 1m30s, 7d]}
        max-delivery-count: *integer
        redelivery-delay: *duration
        redelivery-multiplier: {type: number}
        max-redelivery-delay: *duration
        dead-letter-expired: &boolean {type: boolean}
        dead-letter-rule-errors: *boolean
        forward-dead-letters-to: *string
        forward-to: *string
        requires-session: *boolean
        detect-duplicates: *boolean
        duplicate-window: *duration
        max-size: &size {type: string, examples: [100MiB, none]}
        max-message-size: *size
        express: *boolean
        time-to-live: &lifetime {type: string, examples: [7d, none]}
        auto-delete-on-idle: *lifetime
        status: {enum: [active, send-disabled, receive-disabled, disabled]}
        keys:
          type: array
          writeOnly: true
          description: Replaces all of the entity's keys
          items: {type: object, properties: {name: *string, key: *string, secondary-key: *string, rights: &rights {type: array, items: {enum: [send, listen, manage]}}}}
    Entity:
      type: object
      properties:
        kind: *kind
        name: *string
        topic: {type: string, description: A subscription's}
        path: {type: string, description: "The name, or topic/Subscriptions/name"}
        properties: *properties
        keys: {type: array, description: For a caller who may manage the entity, items: {type: object, properties: {name: *string, rights: *rights}}}
        counts: *counts
        created: *time
        updated: *time
        accessed: *time
    EntityPage:
      type: object
      properties: {total: &total {type: integer, description: Of all pages}, items: {type: array, items: {$ref: "#/components/schemas/Entity"}}}
    NewEntity:
      type: object
      required: [name]
      properties:
        name: *string
        properties: *properties
        rules: {type: array, description: "A subscription's. Left out, it gets $Default, which takes everything", items: *ruleSchema}
    EntityUpdate: {type: object, properties: {properties: *properties}}

    Value:
      description: |
        A typed value. Replies always have the object. A request may also have a bare string, boolean or number, which is a
        long if it is whole and else a double. A long beyond 2^53, NaN and the infinities are strings, binary is base64, and a
        timestamp is a time. The types from `list` on are only in replies: a list or array holds Values, a map holds
        {key, value} pairs of them, `described` holds a descriptor and a value in a list, and a decimal is base64.
      type: [object, string, boolean, number]
      properties:
        type: {enum: ["null", boolean, byte, short, int, long, ubyte, ushort, uint, ulong, float, double, char, timestamp, uuid, binary, string, symbol,
                      list, array, map, described, decimal32, decimal64, decimal128]}
        value: {}
    Values: {type: object, additionalProperties: &value {$ref: "#/components/schemas/Value"}}
    Rule:
      type: object
      description: As in the configuration file. It has at most one of `sql`, `correlation`, `filter` and `selector`.
      properties:
        name: *string
        sql: *string
        correlation:
          type: object
          properties:
            {correlation-id: *string, message-id: *string, to: *string, reply-to: *string, label: *string, session-id: *string,
             reply-to-session-id: *string, content-type: *string, properties: &values {$ref: "#/components/schemas/Values"}}
        filter: {type: boolean, description: "true takes every message, false none"}
        selector: {type: string, description: A JMS selector}
        action: *string
        parameters: *values
        created: {type: string, format: date-time, readOnly: true}
    RulePage: {type: object, properties: {total: *total, items: {type: array, items: *ruleSchema}}}

    Headers:
      type: object
      description: "`subject` is JMSType and Service Bus's label, and `sessionId` is JMSXGroupID."
      properties:
        messageId: {type: string, description: Made up for a send that has none}
        correlationId: *string
        subject: *string
        to: *string
        replyTo: *string
        contentType: *string
        contentEncoding: *string
        sessionId: *string
        replyToSessionId: *string
        durable: {type: boolean, default: true}
        priority: {type: integer, default: 4}
        timeToLive: *duration
        scheduledFor: *time
        created: *time
    NewMessage:
      type: object
      description: It has at most one of `text` and `bytes`.
      properties:
        headers: &headers {$ref: "#/components/schemas/Headers"}
        properties: *values
        text: *string
        bytes: &base64 {type: string, contentEncoding: base64}
    Sent: {type: object, properties: {messageId: *string}}
    Body:
      type: object
      properties:
        type: {enum: [none, text, bytes, map, stream, object, value], description: "The JMS type, or `value` for any other AMQP value"}
        size: {type: integer, description: Of the whole body in bytes}
        truncated: *boolean
        text: {type: string, description: "For text, and for bytes that are valid UTF-8"}
        bytes: {type: string, contentEncoding: base64, description: "For other bytes, and for a serialized Java object"}
        value: *value
    Message:
      type: object
      properties:
        sequence: *integer
        state: {enum: [active, deferred, scheduled]}
        enqueued: *time
        expires: *time
        lockedUntil: *time
        deliveryCount: *integer
        size: *integer
        deadLetter: {type: object, properties: {reason: *string, description: *string, source: {type: string, description: "Where it died, if it was forwarded"}}}
        headers: *headers
        properties: *values
        annotations: *values
        body: {$ref: "#/components/schemas/Body"}
        truncated: {type: boolean, description: "The properties and annotations were cut, at about 256 KiB"}
        error: {type: string, description: Why the message cannot be read}
    MessagePage:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Message"}}
        next: {type: integer, description: "The `from` of the next page. Absent on the last"}
        last: {type: integer, description: The highest sequence number given out so far}
    Removal: {type: object, required: [sequences], properties: {sequences: &sequences {type: array, items: *integer}}}
    Resubmission:
      type: object
      description: It has either `sequences` or `all`.
      properties:
        sequences: *sequences
        all: *boolean
        set: *values
        remove: {type: array, description: Names of application properties, items: *string}
    Progress:
      type: object
      properties: {done: *integer, total: {type: integer, description: An estimate until the last line}, finished: *boolean, error: *string, code: *string}

    Sample:
      type: object
      description: It has either `message` or `stored`, which needs Listen.
      properties:
        message: &given {$ref: "#/components/schemas/NewMessage"}
        stored: &stored {type: object, properties: {source: {type: string, examples: [orders/$DeadLetterQueue]}, sequence: *integer}}
    Trial:
      type: object
      required: [rule]
      description: With neither `message` nor `stored`, the rule is tried on an empty message. It needs no name.
      properties: {rule: *ruleSchema, message: *given, stored: *stored}
    Verdict:
      type: object
      properties:
        rule: *ruleSchema
        matches: *boolean
        reasons: {type: array, description: Why it does not match, items: *string}
        error: {type: string, description: Why the filter or the action fails on this message}
        changes:
          type: array
          description: What the action does. A change without a value removes.
          items: {type: object, properties: {name: {type: string, examples: [region, sys.Label]}, value: *value}}
    Routing:
      type: object
      properties:
        total: *total
        takers: {type: integer, description: How many of them get a copy}
        refusal: {type: string, description: Why the whole send would be refused}
        items:
          type: array
          items:
            type: object
            properties:
              kind: *kind
              path: *string
              durable: *boolean
              copies: *integer
              deadLetters: {type: integer, description: Copies that a failing rule makes dead letters}
              notes: {type: array, description: "What else bears on it, such as forwarding", items: *string}
              ruleCount: *integer
              rules: {type: array, description: "Up to 100, those that match or fail first", items: {$ref: "#/components/schemas/Verdict"}}

    Topology:
      type: object
      properties:
        truncated: *boolean
        nodes:
          type: array
          items:
            type: object
            properties:
              id: {type: string, description: "The kind, a colon and the path"}
              kind: {enum: [queue, topic, subscription, bridge]}
              name: *string
              path: *string
              topic: *string
              counts: *counts
              bridge: *bridgeSchema
        edges:
          type: array
          items:
            type: object
            properties:
              from: *string
              to: *string
              kind: {enum: [subscription, forward, dead-letters, feed, bridge], description: A feed is a wildcard or virtual topic's}
              ruleCount: *integer
              rules: {type: array, description: The first 5, items: *ruleSchema}
    ConnectionPage:
      type: object
      properties:
        total: *total
        items:
          type: array
          items:
            type: object
            properties:
              number: *integer
              protocol: *string
              address: *string
              user: *string
              product: *string
              clientId: *string
              since: *time
              sent: *integer
              consumers:
                type: array
                items:
                  type: object
                  properties:
                    {source: *string, kind: *kind, durable: *boolean, mode: {enum: [peek-lock, receive-and-delete, browse]}, selector: *string,
                     sessionId: *string, credit: *integer, delivered: *integer}
    AuditPage:
      type: object
      properties:
        next: {type: integer, description: "The `before` of the next page. Absent on the last"}
        items:
          type: array
          items:
            type: object
            properties:
              number: *integer
              time: *time
              user: *string
              address: *string
              via: {enum: [api, atom, amqp, config]}
              action: {type: string, examples: [create queue, purge, reload]}
              target: *string
              detail: *string
    MigrationReport:
      type: object
      properties:
        target: *string
        title: *string
        enforced: {type: boolean}
        fails: {type: boolean, description: "Something would break, or no client has connected"}
        verdict: *string
        traffic: {type: object, properties: {since: *time, connections: *integer, sent: *integer, delivered: *integer}}
        failed: &checks {type: array, items: {$ref: "#/components/schemas/MigrationCheck"}}
        passed: *checks
        peaks:
          type: array
          items:
            type: object
            properties: {id: *string, title: *string, unit: {enum: [count, bytes, milliseconds]}, value: *integer, quota: *integer, destination: *string}
        blindSpots: {type: array, description: What traffic cannot show, items: {type: object, properties: {title: *string, advice: *string}}}
    MigrationCheck:
      type: object
      properties:
        id: *string
        title: *string
        severity: {enum: [breaks, differs]}
        effect: {type: string, description: What the target would do}
        advice: {type: string, description: What to change}
        enforced: {type: string, description: "What enforcing does, if anything"}
        source: {type: string, description: The page of Microsoft's documentation}
        unconfirmed: {type: string, description: "What that page leaves open, if anything"}
        findings:
          type: array
          items:
            type: object
            properties: {check: *string, client: *string, destination: *string, count: *integer, example: *string, first: *time, last: *time}
    NewBridge:
      type: object
      required: [name, mode]
      properties:
        {name: *string, mode: &mode {enum: [pull, push, copy]}, url: *string, user: *string, password: *string, connectionString: *string, virtualHost: *string,
         ca: &pem {type: string, description: PEM text}, certificate: *pem, key: *pem, remote: *string, local: *string, selector: *string,
         subscription: *string, clientId: *string, idProperty: *string}
    Bridge:
      type: object
      properties:
        {name: *string, mode: *mode, url: *string, remote: *string, local: *string, selector: *string, declared: *boolean, state: *string, since: *time,
         error: *string, moved: *integer, setAside: *integer, echoes: *integer, failures: *integer}
    Clock:
      type: object
      properties:
        time: *time
        ahead: {type: string, description: How far it is ahead of the real time}
    ClockMove:
      type: object
      required: [advance]
      properties:
        advance: {type: string, description: "From 1ms to 1000h, such as 90s, 10m or 14d"}
    NewFault:
      type: object
      required: [kind]
      properties: &faultFields
        kind: {enum: [drop-connection, lost-confirmation, server-busy, lost-lock, duplicate, latency]}
        entity: {type: string, default: "*", description: "A name or path in any letter case, in which `*` is any text. A topic's covers its subscriptions"}
        "on": {enum: [send, settle], description: "When it strikes. The default is send, but lost-lock has only settle, and server-busy only send"}
        probability: {type: number, default: 1, exclusiveMinimum: 0, maximum: 1}
        seed: {type: integer, default: 0, description: Decides which messages it strikes}
        after: {type: integer, default: 0, description: It spares so many of each entity's messages first}
        count: {type: integer, default: 0, description: It strikes at most so often; 0 is without end}
        delay: {type: string, description: "For latency, and up to 10m"}
    Fault:
      type: object
      properties:
        <<: *faultFields
        id: *integer
        struck: {type: integer, description: How often it has struck}
