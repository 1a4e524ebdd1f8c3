package admin

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/admin/scalar"
)

func jmsMessage(kind message.JMSMessageType, section encoding.Descriptor, content encoding.Value) []byte {
	return (&message.Draft{Header: &message.Header{Durable: true}, Annotations: message.JMSAnnotations(false, kind), BodyType: section, Body: content}).Append(nil)
}

func textMessage(text string) []byte {
	return jmsMessage(message.JMSTextMessage, encoding.DescValue, encoding.String(text))
}

func listOf(items ...encoding.Value) encoding.Value {
	list, start := encoding.Begin(nil)
	return encoding.EndList(append(list, slices.Concat(items...)...), start, len(items))
}

func mapOf(key string, value encoding.Value) encoding.Value {
	entries, start := encoding.Begin(nil)
	return encoding.EndMap(append(encoding.AppendString(entries, key), value...), start, 1)
}

func TestSentValuesAndHeadersComeBack(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxMessageSize = 2000 })
	r.create("queues", "q")
	typed := object{}
	for kind, value := range (object{
		"null": nil, "boolean": true, "byte": -128, "short": 300, "int": -70000, "long": "-9223372036854775808", "ubyte": 255, "ushort": 65535,
		"uint": 1 << 31, "ulong": "18446744073709551615", "float": 0.1, "double": "-Infinity", "char": "é", "timestamp": "2030-01-31T12:00:00.001Z",
		"uuid": "00112233-4455-6677-8899-aabbccddeeff", "binary": "AP8=", "string": "", "symbol": "s",
	}) {
		typed[kind] = object{"type": kind, "value": value}
	}
	if len(typed) != len(scalar.Types()) {
		t.Fatal("a type is left out")
	}
	given := object{
		"messageId": "m", "correlationId": "c", "subject": "s", "to": "t", "replyTo": "r", "contentType": "a/b", "contentEncoding": "e", "sessionId": "g",
		"replyToSessionId": "h", "durable": false, "priority": 0, "timeToLive": "1h", "created": "2020-01-01T00:00:00.000Z",
	}
	r.expect(200, "POST queues/q/send", jsonOf(object{"headers": given, "properties": typed, "bytes": "AP8="})).has("messageId", "m")
	r.get("messages/q/1").has("headers", jsonOf(given), "properties", jsonOf(typed), "body.type", "bytes", "body.bytes", "AP8=")

	r.expect(200, "POST queues/q/send", `{"headers": {"scheduledFor": "2999-01-01T00:00:00Z"}, "properties": {"a": 1, "b": 1.0, "c": "1"}}`)
	r.get("messages/q/2").has("state", "scheduled", "properties.a.type", "long", "properties.b.type", "double", "properties.c.type", "string")
	r.expect(200, "POST messages/q/remove", `{"sequences": [2]}`).has("done", "1")
	r.get("queues/q").has("counts.scheduled", "0", "counts.active", "1")
	r.expect(413, "POST queues/q/send", jsonOf(object{"text": strings.Repeat("x", 2000)}), "at most 2000")
}

var (
	data         = func(text string) encoding.Value { return encoding.AppendBinary(nil, text) }
	endlessNulls = encoding.Value{encoding.CodeArray32, 0, 0, 0, 5, 0x7f, 0xff, 0xff, 0xff, encoding.CodeNull}
)

func TestBodies(t *testing.T) {
	one := `{"type":"int","value":1}`
	row := listOf(encoding.AppendInt(nil, 1))
	plain := func(contentType string, section encoding.Descriptor, content encoding.Value) []byte {
		return (&message.Draft{Fields: message.Fields{message.ContentType: encoding.Symbol(contentType)}, BodyType: section, Body: content}).Append(nil)
	}
	for name, c := range map[string]struct {
		raw                          []byte
		kind, field, shown, download string
	}{
		"no body":       {jmsMessage(0, 0, nil), "none", "text", "null", ""},
		"text":          {textMessage("<b>é"), "text", "text", "<b>é", "<b>é"},
		"text as data":  {jmsMessage(5, encoding.DescData, data("a")), "text", "text", "a", "a"},
		"broken text":   {textMessage("\xff"), "text", "bytes", "/w==", "\xff"},
		"bytes":         {jmsMessage(3, encoding.DescData, data("\x00\xff")), "bytes", "bytes", "AP8=", "\x00\xff"},
		"two sections":  {append(plain("a/b", encoding.DescData, data("a")), (&message.Draft{BodyType: encoding.DescData, Body: data("b")}).Append(nil)...), "bytes", "text", "ab", "ab"},
		"a web page":    {plain("text/html", encoding.DescData, data("<script>")), "text", "text", "<script>", "<script>"},
		"JSON":          {plain("application/json", encoding.DescData, data("{}")), "text", "text", "{}", "{}"},
		"Java object":   {jmsMessage(1, encoding.DescData, data("\xac\xed")), "object", "bytes", "rO0=", "\xac\xed"},
		"by its type":   {plain(serializedObject, encoding.DescData, data("\xac\xed")), "object", "bytes", "rO0=", "\xac\xed"},
		"typed object":  {jmsMessage(1, encoding.DescValue, encoding.AppendInt(nil, 1)), "object", "value", one, one},
		"map":           {jmsMessage(2, encoding.DescValue, mapOf("k", row)), "map", "value.value.0.value.value", "[" + one + "]", `{"type":"map","value":[{"key":{"type":"string","value":"k"},"value":{"type":"list","value":[` + one + `]}}]}`},
		"stream":        {jmsMessage(4, encoding.DescSequence, row), "stream", "value.value", "[" + one + "]", `{"type":"list","value":[` + one + "]}"},
		"distant time":  {plain("a/b", encoding.DescValue, encoding.AppendTimestamp(nil, math.MaxInt64)), "value", "value.type", "timestamp", `{"type":"timestamp","value":"292278994-08-17T07:12:55.807Z"}`},
		"not a number":  {plain("a/b", encoding.DescValue, encoding.AppendDouble(nil, math.NaN())), "value", "value.value", "NaN", `{"type":"double","value":"NaN"}`},
		"unknown class": {jmsMessage(-7, encoding.DescData, data("a")), "bytes", "text", "a", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create("queues", "q")
			r.put("q", 1, c.raw)
			r.get("messages/q").has("items.0.body.type", c.kind, "items.0.body."+c.field, c.shown, "items.0.body.truncated", "false")
			got := r.get("messages/q/1/body")
			if got.Body.String() != c.download || !strings.HasPrefix(got.Header().Get("Content-Disposition"), "attachment") {
				t.Errorf("downloaded %q with %v", got.Body, got.Header())
			}
		})
	}
}

func TestLargeBodiesAreCut(t *testing.T) {
	r := newRig(t)
	r.create("queues", "q")
	whole := strings.Repeat("€", 1<<20)
	r.put("q", 3, textMessage(whole))
	r.get("messages/q?bodyLimit=8").has("items.0.body.text", "€€", "items.0.body.size", "3145728", "items.0.body.truncated", "true",
		"items.*.sequence", "[1,2]", "next", "3")
	if r.get("messages/q/3/body").Body.String() != whole {
		t.Error("the download is not the whole body")
	}

	deep := listOf()
	for range 1000 {
		deep = listOf(deep)
	}
	for _, hostile := range []encoding.Value{endlessNulls, deep} {
		r.put("q", 1, jmsMessage(0, encoding.DescValue, hostile))
	}
	r.put("q", 1, textMessage("cut short")[:70])
	got := r.get("messages/q?from=4").has("items.*.body.truncated", "[true,true,false]", "next", "null")
	if got.Body.Len() > 20_000 || got.at("items.2.error") == "null" {
		t.Errorf("%d bytes, and the error %s", got.Body.Len(), got.at("items.2.error"))
	}
	if got := r.get("messages/q/5/body"); !strings.Contains(got.Header().Get("Content-Disposition"), "message-5.amqp") {
		t.Error(got.Header())
	}
}

func TestPeekPages(t *testing.T) {
	r := newRig(t)
	r.create("queues", "q", `{"name": "s", "properties": {"requires-session": true}}`)
	r.put("q", 5, textMessage("x"))
	r.expect(200, "POST messages/q/remove", `{"sequences": [3, 3]}`).has("done", "1", "finished", "true")
	r.expect(404, "POST messages/q/remove", `{"sequences": [2, 3]}`, "sequence number 3")
	r.get("messages/q?limit=2").has("items.*.sequence", "[1,2]", "next", "4", "last", "5")
	r.get("messages/q?limit=2&from=4").has("items.*.sequence", "[4,5]", "next", "null")

	r.expect(409, "POST queues/s/send", `{}`, "requires sessions")
	for _, session := range []string{"a", "b", "a"} {
		r.expect(200, "POST queues/s/send", `{"headers": {"sessionId": "`+session+`"}}`)
	}
	r.get("messages/s?session=a").has("items.*.sequence", "[1,3]")
}

func TestDeadLettersAreResubmitted(t *testing.T) {
	r := newRig(t)
	r.create("queues", "q")
	const dead = "messages/q~$DeadLetterQueue"
	r.expect(200, "POST queues/q/send", `{"properties": {"keep": 1, "drop": 2, "fix": "20"}}`)
	r.put("q", resubmitStep+10, textMessage("x"))
	r.settle("q", resubmitStep+11, core.Reject)
	r.get(dead+"?limit=1").has("items.0.deadLetter", `{"description":"it cannot be read","reason":"Broken"}`)

	r.expect(400, "POST "+dead+"/resubmit", `{}`, "either")
	r.expect(404, "POST "+dead+"/resubmit", `{"sequences": [99999]}`)
	r.expect(200, "POST "+dead+"/resubmit", `{"sequences": [1], "set": {"fix": 20}, "remove": ["drop"]}`).has("done", "1")
	r.get("messages/q").has("items.*.properties", `[{"fix":{"type":"long","value":20},"keep":{"type":"long","value":1}}]`, "items.0.deadLetter", "null")
	r.get("audit").has("items.0.target", "q/$DeadLetterQueue", "items.0.detail", `messages: 1, numbered [1], changing ["fix" "drop"]`)

	got := r.expect(200, "POST "+dead+"/resubmit", `{"all": true}`)
	if want := "{\"done\":1000,\"total\":1010}\n{\"done\":1010,\"total\":1010,\"finished\":true}\n"; got.Body.String() != want {
		t.Error(got.Body)
	}
	r.get("queues/q").has("counts.active", "1011", "counts.deadLetters", "0")
	r.expect(409, "POST messages/q/resubmit", `{"all": true}`, "not a forwarded dead letter")
}

func TestPurgeStopsWhenTheClientLeaves(t *testing.T) {
	const purgeStep = 20_000 // as the core has it
	r := newRig(t)
	r.create("queues", "q")
	r.put("q", purgeStep+5, textMessage("x"))
	r.settle("q", 2, core.Defer)
	gone, leave := context.WithCancel(t.Context())
	leave()
	r.do(r.request("POST messages/q/purge", "{}").WithContext(gone)).has("finished", "null")
	r.get("queues/q").has("counts.active", "5")
	r.get("audit").has("items.0.detail", "messages: 20000, and then the client left")

	r.expect(200, "POST messages/q/purge", "{}").has("done", "5", "finished", "true")
	r.get("queues/q").has("counts.active", "0")
}

func FuzzViewMessage(f *testing.F) {
	f.Add(textMessage("a"))
	f.Add(jmsMessage(2, encoding.DescValue, mapOf("k", endlessNulls)))
	f.Add((&message.Draft{Properties: []message.Entry{{Key: "k", Value: encoding.AppendTimeSpan(nil, 1)}}, BodyType: encoding.DescSequence, Body: listOf(data("a"))}).Append(nil))
	c := &call{Options: &newRig(f).Options}
	f.Fuzz(func(t *testing.T, raw []byte) {
		view, _ := c.viewMessage(core.Retrieved{Data: raw}, 100)
		if shown := jsonOf(view); !strings.HasPrefix(shown, "{") || len(shown) > 4*headRoom+100*len(raw) {
			t.Errorf("%.200s has %d bytes", shown, len(shown))
		}
	})
}

func FuzzRequestBody(f *testing.F) {
	f.Add(`{"rule": {"sql": "a > @b", "action": "SET c = a", "parameters": {"b": 1}}, "message": {"properties": {"a": {"type": "int", "value": 2}}}}`)
	f.Add(`{"rule": {"selector": "NOT (a LIKE 'x%' OR b + 1 BETWEEN 1 AND 2)"}, "message": {"headers": {"timeToLive": "1s"}, "text": ""}}`)
	api := newRig(f).api
	f.Fuzz(func(t *testing.T, body string) {
		r := &rig{t: t, api: api}
		if got := r.do(r.request("POST explain", body)); got.Code >= 500 {
			t.Error(got.Body)
		}
	})
}
