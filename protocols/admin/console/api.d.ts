// The parts of ../openapi.yaml that the console uses, as types for its JSDoc comments.

declare namespace Api {
  type Kind = "queue" | "topic" | "subscription";
  type Page<T> = { total: number; items: T[] };

  type Counts = Record<"active" | "scheduled" | "deadLetters" | "bytes" | "consumers" | "subscriptions" | "in" | "out", number>;
  type Totals = Counts & Record<"queues" | "topics" | "connections" | "bridges", number>;

  interface Status {
    version: string;
    namespace: string;
    started: string;
    storage: "disk" | "memory";
    leader?: string;
    refusal?: string;
    open: boolean;
    user?: string;
    manager: boolean;
    target?: string;
    totals: Totals;
  }

  interface Cluster {
    node: string;
    term: number;
    leader?: string;
    waiting?: string;
    committed: number;
    members: ClusterNode[];
  }

  interface ClusterNode {
    name: string;
    address: string;
    clients?: string;
    role: "learner" | "follower" | "leader";
    state: "up" | "unreachable" | "receiving-snapshot" | "unknown";
    lag: number;
  }

  type Properties = Record<string, string | number | boolean>;

  /** What it takes to name an entity. */
  interface Ref {
    kind: Kind;
    path: string;
  }

  interface Entity extends Ref {
    name: string;
    topic?: string;
    properties: Properties;
    keys?: { name: string; rights: string[] }[];
    counts: Counts & { locked: number };
    created: string;
  }

  type Value = { type: string; value?: any };
  type Values = Record<string, Value>;

  interface Rule {
    name?: string;
    sql?: string;
    selector?: string;
    correlation?: { properties?: Values; [field: string]: string | Values | undefined };
    filter?: boolean;
    action?: string;
    parameters?: Values;
  }

  interface Verdict {
    rule: Rule;
    matches: boolean;
    reasons?: string[];
    error?: string;
    changes?: { name: string; value?: Value }[];
  }

  interface Taker extends Ref {
    durable: boolean;
    copies: number;
    deadLetters: number;
    notes?: string[];
    ruleCount: number;
    rules?: Verdict[];
  }

  type Routing = Page<Taker> & { takers: number; refusal?: string };
  type Headers = Record<string, string | number | boolean>;
  type NewMessage = { headers: Headers; properties: Values; text?: string; bytes?: string };
  type Sample = { message: NewMessage } | { stored: { source: string; sequence: number } };

  interface Body {
    type: "none" | "text" | "bytes" | "map" | "stream" | "object" | "value";
    size: number;
    truncated?: boolean;
    text?: string;
    bytes?: string;
    value?: Value;
  }

  interface Message {
    sequence: number;
    state: "active" | "deferred" | "scheduled";
    enqueued: string;
    expires?: string;
    lockedUntil?: string;
    deliveryCount: number;
    size: number;
    deadLetter?: { reason?: string; description?: string; source?: string };
    headers?: Headers;
    properties?: Values;
    annotations?: Values;
    body?: Body;
    error?: string;
  }

  type MessagePage = { items: Message[]; next?: number; last: number };
  type Progress = { done: number; total: number; finished?: boolean; error?: string };

  type Node = { id: string; kind: Kind | "bridge"; name: string; path: string; topic?: string; counts?: Counts; bridge?: Bridge };
  type Edge = { from: string; to: string; kind: string; ruleCount?: number; rules?: Rule[] };
  type Topology = { truncated?: boolean; nodes: Node[]; edges: Edge[] };

  interface Consumer {
    source: string;
    kind: Kind;
    durable: boolean;
    mode: string;
    selector?: string;
    sessionId?: string;
    credit: number;
    delivered: number;
  }

  interface Connection {
    number: number;
    protocol: string;
    address: string;
    user?: string;
    product?: string;
    clientId?: string;
    since: string;
    sent: number;
    consumers?: Consumer[];
  }

  type AuditEvent = { number: number; time: string; user?: string; address?: string; via: string; action: string; target?: string; detail?: string };

  type Finding = { client?: string; destination?: string; count: number; example: string; last: string };
  type FailedCheck = Record<"id" | "title" | "effect" | "advice" | "source", string> & { severity: "breaks" | "differs"; unconfirmed?: string; findings: Finding[] };
  type Peak = { id: string; title: string; unit: "count" | "bytes" | "milliseconds"; value: number; quota?: number; destination?: string };

  interface MigrationReport {
    title: string;
    enforced: boolean;
    fails: boolean;
    verdict: string;
    traffic: { since: string; connections: number; sent: number; delivered: number };
    failed: FailedCheck[];
    passed: unknown[];
    peaks: Peak[];
    blindSpots: { title: string; advice: string }[];
  }

  interface Bridge {
    name: string;
    mode: "pull" | "push" | "copy";
    url: string;
    remote: string;
    local: string;
    selector?: string;
    declared: boolean;
    state: string;
    since: string;
    error?: string;
    moved: number;
    setAside: number;
    failures: number;
  }
}
