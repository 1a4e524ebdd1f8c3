package admin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core"
)

func TestEntitiesAreCreatedMergedAndDeleted(t *testing.T) {
	r := newRig(t, func(o *Options) {
		o.Defaults = func(core.Spec) core.Properties { return core.Properties{TimeToLive: time.Hour} }
	})
	r.create("topics", "prices")
	for _, list := range []string{"queues", "topics", "topics/prices/subscriptions"} {
		r.expect(201, "POST "+list, `{"name": "x", "properties": {"auto-delete-on-idle": "48h"}}`).
			has("properties.auto-delete-on-idle", "2d", "properties.time-to-live", "1h")
		r.expect(409, "POST "+list, `{"name": "X"}`, "already exists").has("code", "exists")
		r.expect(200, "PATCH "+list+"/x", `{"properties": {"time-to-live": "none", "status": "disabled"}}`).
			has("properties.auto-delete-on-idle", "2d", "properties.time-to-live", "none", "properties.status", "disabled")
		r.expect(200, "PATCH "+list+"/X", `{"properties": {"time-to-live": null}}`).has("properties.time-to-live", "1h")

		shown := r.get(list + "/x").at("properties")
		r.expect(200, "PATCH "+list+"/x", `{"properties": `+shown+`}`).has("properties", shown)
		r.expect(204, "DELETE "+list+"/x", "")
		r.expect(404, "GET "+list+"/x", "")
	}
	r.get("audit?search=subscription").has("items.*.action",
		`["delete subscription","update subscription","update subscription","update subscription","create subscription"]`,
		"items.0.target", "prices/Subscriptions/x", "items.4.detail", `{"auto-delete-on-idle":"48h"}`)
	first := r.get("audit?limit=15").has("next", "2")
	r.get("audit?before="+first.at("next")).has("items.*.target", `["prices"]`, "next", "null")
}

func TestAQueueAndATopicMayShareAName(t *testing.T) {
	r := newRig(t)
	client := r.Broker.Connect("", func() {})
	defer client.Close()
	for _, spec := range []core.Spec{{Kind: core.KindQueue, Name: "x"}, {Kind: core.KindTopic, Name: "x"}, {Kind: core.KindQueue, Name: "a~b"}, {Kind: core.KindQueue, Name: "a/b"}} {
		_, err := client.Ensure(spec)
		check(t, err)
	}
	r.create("topics/x/subscriptions", "s")
	r.expect(200, "POST queues/x/send", `{"text": "for the queue"}`)
	r.expect(200, "POST topics/x/send", `{"text": "for the topic"}`)
	r.get("messages/x").has("items.*.body.text", `["for the queue"]`)
	r.get("messages/x~Subscriptions~s").has("items.*.body.text", `["for the topic"]`)
	r.get("counts?queue=x&topic=x&queue=none&subscription=x~Subscriptions~s&subscription=x").
		has("entities.*.kind", `["queue","topic","subscription"]`, "entities.*.counts.active", "[1,0,1]", "totals.active", "2", "totals.queues", "3")
	r.expect(200, "POST topics/x/send", `{"text": "later", "headers": {"scheduledFor": "2999-01-01T00:00:00Z"}}`)
	later := r.get("messages/topic:~~x").has("items.*.body.text", `["later"]`)
	r.expect(200, "POST messages/topic:%2F%2Fx/remove", `{"sequences": `+later.at("items.*.sequence")+`}`).has("done", "1")
	r.expect(404, "GET messages/topic:~~x~$DeadLetterQueue", "", "its subscriptions have the dead letters")
	r.expect(204, "DELETE topics/x", "")
	r.get("queues/x").has("counts.active", "1")

	r.get("queues/a~b").has("name", "a~b")
	r.get("queues/a%2Fb").has("name", "a/b")
}

var hostileNames = []string{`<script>alert("x")</script>`, `a"b\c`, "a/b/c", "..", "100%", "a b?c#d&e", "日本語", "a//b", "send", "__proto__", "null", "x: [y]"}

func TestHostileNames(t *testing.T) {
	r := newRig(t)
	for _, name := range hostileNames {
		r.create("queues", name)
		r.expect(200, "POST queues/"+segment(name)+"/send", jsonOf(object{"text": name, "properties": object{name: name}}))
		got := r.get("messages/"+segment(name)).has("items.0.body.text", name, "items.0.properties", jsonOf(object{name: object{"type": "string", "value": name}}))
		if strings.Contains(got.Body.String(), "<") {
			t.Errorf("a reply has markup: %s", got.Body)
		}
		r.get("messages/"+segment(name+"/$DeadLetterQueue")).has("items", "[]")
		r.get("queues/"+strings.ReplaceAll(segment(name), "%2F", "~")).has("name", name)
		r.expect(204, "DELETE queues/"+segment(name), "")
	}
}

func TestMistakesAreNamed(t *testing.T) {
	r := newRig(t)
	r.create("queues", "q")
	r.create("topics", "t")
	r.create("topics/t/subscriptions", "s")
	const rules = "POST topics/t/subscriptions/s/rules"
	for _, c := range []struct {
		status           int
		line, body, want string
	}{
		{400, "POST queues", `{"names": "a"}`, `unknown field "names"; the nearest valid one is "name"`},
		{400, "POST queues", `{"name": "a", "properties": {"lockDuration": "1s"}}`, `nearest valid one is "lock-duration"`},
		{400, "POST topics", `{"name": "a", "properties": {"lock-duration": "1s"}}`, "cannot be set on a topic"},
		{400, "POST queues", `{"name": "a", "properties": {"lock-duration": 30}}`, "lock-duration: expected a duration"},
		{400, "POST queues", `{"name": "a", "properties": {"max-size": [1]}}`, "max-size: expected a size"},
		{400, "POST queues", `{"name": "a", "properties": {"forward-to": "none"}}`, `cannot forward: there is no queue or topic "none"`},
		{400, "POST queues", `{"name": "a", "rules": []}`, "only a subscription"},
		{400, "POST queues", `{"name": 7}`, "name must be a string"},
		{400, "POST queues", `{}`, "name: the value is missing"},
		{400, "POST queues", `{"name": "a\nb"}`, "control character"},
		{400, "POST queues", `{"name": "a~$b"}`, "the broker's own"},
		{400, "POST queues", `{"name": "` + strings.Repeat("x", 2000) + `"}`, "at most 1024 bytes"},
		{400, "POST queues", "{\"name\": \"\xff\"}", "UTF-8"},
		{400, "POST queues", `null`, "JSON object"},
		{400, "POST queues", `{"name": "a"`, "not valid JSON at byte 12"},
		{400, "POST queues", `{"name": "a"} {}`, "nothing else"},
		{400, "POST queues", `{"properties": {"a": ` + strings.Repeat("[", 100_000), "not valid JSON"},
		{413, "POST explain", `{"message": {"properties": {"a": [` + strings.Repeat("{},", maxTokens/2) + `0]}}}`, "names, values and brackets"},
		{413, "POST queues", `{"name": "` + strings.Repeat("x", maxRequestBytes), "at most"},
		{400, "POST topics/t/subscriptions", `{"name": "a~b"}`, "cannot have /"},
		{400, "POST topics/t/subscriptions", `{"name": "a", "rules": [{"name": "r", "correlation": {"lable": "x"}}]}`, `nearest valid one is "label"`},
		{404, "POST topics/q/subscriptions", `{"name": "a"}`, "no topic"},
		{400, "PATCH queues/q", `{"properties": {"requires-session": true}}`, "requires-session cannot be changed"},
		{400, "PATCH queues/q", `{"properties": {"forward-to": "q"}}`, "itself"},
		{400, rules, `{"name": "r"}`, "a rule needs"},
		{400, rules, `{"sql": "1=1"}`, "needs a name"},
		{400, rules, `{"name": "r", "sql": "1=1", "filter": true}`, "only one"},
		{400, rules, `{"name": "r", "correlation": {}}`, "no value"},
		{400, rules, `{"name": "r", "correlation": {"properties": {"a": null}}}`, "equals nothing"},
		{400, rules, `{"name": "r", "filter": true, "parameters": {"a": 1}}`, `"parameters" are for`},
		{400, "POST queues/q/send", `{"text": "a", "bytes": ""}`, "only one"},
		{400, "POST queues/q/send", `{"bytes": "?"}`, "base64"},
		{400, "POST queues/q/send", `{"headers": {"sessionid": "a", "label": "b"}}`, `unknown field "label"`},
		{400, "POST queues/q/send", `{"headers": {"priority": 10}}`, "from 0 to 9"},
		{400, "POST queues/q/send", `{"headers": {"timeToLive": "1"}}`, "timeToLive: expected a duration"},
		{400, "POST queues/q/send", `{"headers": {"scheduledFor": "soon"}}`, "RFC 3339"},
		{400, "POST queues/q/send", `{"headers": {"contentType": "é"}}`, "ASCII"},
		{400, "POST queues/q/send", `{"properties": {"a": {"type": "integer", "value": 1}}}`, `nearest valid one is "int"`},
		{400, "POST queues/q/send", `{"properties": {"a": {"type": "byte", "value": 300}}}`, `"a": it is not a valid byte`},
		{400, "POST queues/q/send", `{"properties": {"a": [1]}}`, "must be a string"},
		{413, "POST queues/q/send", `{"properties": {"a": "` + strings.Repeat("x", core.ChunkSize) + `"}}`, "headers and properties"},
		{400, "GET queues?limt=1", "", `nearest valid one is "limit"`},
		{400, "GET queues?limit=-1", "", "from 0 to 1000"},
		{400, "GET queues?sort=-activ", "", `nearest valid one is "active"`},
		{400, "GET queues?%zz", "", "cannot be read"},
		{400, "GET messages/q/x", "", "not a sequence number"},
		{404, "GET messages/q/1", "", "no message"},
		{404, "GET queues/a/b/c", "", "write a slash"},
		{405, "PUT queues/q", "{}", "DELETE, GET, PATCH"},
	} {
		r.expect(c.status, c.line, c.body, c.want)
	}
	r.get("audit").has("items.*.target", `["t/Subscriptions/s","t","q"]`)
}

func TestNoFormCanMakeAChange(t *testing.T) {
	r := newRig(t, func(o *Options) { o.TestControls = &TestControls{} })
	r.create("queues", "q")
	r.create("topics", "t")
	r.create("topics/t/subscriptions", "s")
	for _, route := range routes() {
		if route.method == "POST" || route.method == "PATCH" {
			request := r.request(route.method+" "+fillPath.Replace(route.path), "{}")
			request.Header.Set("Content-Type", "text/plain")
			if got := r.do(request); got.Code != 415 {
				t.Errorf("%s %s: %d", route.method, route.path, got.Code)
			}
		}
	}
}

func TestRules(t *testing.T) {
	r := newRig(t)
	r.create("topics", "t")
	r.create("topics/t/subscriptions", "s", `{"name": "none", "rules": []}`)
	const rules = "topics/t/subscriptions/s/rules"
	r.get("topics/t/subscriptions/none/rules").has("total", "0")
	r.create(rules, `{"name": "a/b", "sql": "n > @least", "parameters": {"least": 1.0}}`,
		`{"name": "c", "correlation": {"label": "x", "properties": {"n": {"type": "int", "value": 1}}}}`, `{"name": "j", "selector": "n = 1"}`)
	r.get(rules+"?skip=1&limit=2").has("total", "4", "items.*.name", `["a/b","c"]`, "items.1.correlation.properties.n.type", "int")
	r.expect(200, "PATCH "+rules+"/a~b", `{"action": "SET m = @least"}`).has("sql", "n > @least", "parameters.@least.type", "double")
	shown := r.get(rules + "/a~b")
	r.expect(200, "PATCH "+rules+"/a~b", shown.Body.String()).has("parameters", shown.at("parameters"), "action", "SET m = @least")
	r.expect(200, "PATCH "+rules+"/a~b", `{"filter": false, "action": ""}`).has("sql", "null", "action", "null", "filter", "false", "parameters", "null")
	r.expect(400, "PATCH "+rules+"/j", `{"selector": "a =\n = 1"}`, "invalid").has("line", "2", "column", "2")
	r.expect(400, "PATCH "+rules+"/j", `{"name": "k"}`, "renamed")
	r.expect(204, "DELETE "+rules+"/$default", "")
	r.expect(404, "GET "+rules+"/$Default", "")
	r.get("audit?search=create+rule").has("items.*.detail", `["n = 1","correlation Label=x n=1","n > @least"]`)
}

func TestListsPageFilterAndSort(t *testing.T) {
	r := newRig(t)
	for i, depth := range []int{2, 0, 3, 0, 1} {
		r.create("queues", fmt.Sprint("Q", i))
		r.put(fmt.Sprint("Q", i), depth, textMessage("x"))
	}
	for query, want := range map[string]string{
		"": `["Q0","Q1","Q2","Q3","Q4"]`, "skip=3": `["Q3","Q4"]`, "skip=9": `[]`, "sort=-name&limit=2": `["Q4","Q3"]`, "search=q2": `["Q2"]`,
		"sort=-active": `["Q2","Q0","Q4","Q1","Q3"]`, "having=active&sort=bytes": `["Q4","Q0","Q2"]`,
	} {
		r.get("queues?"+query).has("items.*.name", want)
	}
	r.get("queues?having=active&limit=0").has("total", "3")
}

func TestTopology(t *testing.T) {
	r := newRig(t)
	r.create("queues", "alone", "out", "dead", "Consumer.A.VirtualTopic.X")
	r.create("topics", "VirtualTopic.X", "VirtualTopic.*", "z")
	r.create("topics/VirtualTopic.*/subscriptions", "all")
	r.create("topics/z/subscriptions", `{"name": "s", "properties": {"forward-to": "out", "forward-dead-letters-to": "dead"}}`)
	r.create("bridges", jsonOf(object{"name": "b", "mode": "push", "url": "amqp://" + silentListener(t), "local": "out"}))

	r.get("topology?search=Z").has("truncated", "false",
		"nodes.*.id", `["topic:z","subscription:z/Subscriptions/s","queue:out","queue:dead","bridge:b"]`,
		"edges.*.kind", `["subscription","forward","dead-letters","bridge"]`, "edges.0.rules.0.name", "$Default", "edges.3.from", "queue:out")
	r.get("topology?search=consumer").has(
		"edges.*.to", `["subscription:VirtualTopic.*/Subscriptions/all","queue:Consumer.A.VirtualTopic.X","topic:VirtualTopic.*"]`)
	r.get("topology?search=alone").has("nodes", "[]")
	r.get("topology?focus=queue:alone").has("nodes.*.id", `["queue:alone"]`)
	r.get("topology?focus=bridge:b&limit=2").has("nodes.*.id", `["bridge:b","queue:out"]`)
	r.get("topology?limit=2").has("truncated", "true", "edges.*.kind", `["subscription"]`)
}
