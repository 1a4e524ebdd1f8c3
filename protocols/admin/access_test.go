package admin

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/auth"
)

const secret = "hunter2hunter2"

var fillPath = strings.NewReplacer("{queue}", "q", "{topic}", "t", "{subscription}", "s", "{rule}", "$Default", "{source}", "q", "{sequence}", "1", "{bridge}", "b")

func basic(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}

// token is of the key that may manage everything.
func token(path string) string {
	const expiry = "99999999999"
	scope := "sb://localhost/" + path
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(url.QueryEscape(scope) + "\n" + expiry))
	signature := base64.StdEncoding.EncodeToString(mac.Sum(nil))
	return "SharedAccessSignature " + url.Values{"sr": {scope}, "sig": {signature}, "se": {expiry}, "skn": {"manage"}}.Encode()
}

// silentListener returns an address for a bridge, at which nothing ever answers.
func silentListener(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func newGuardedRig(t *testing.T, changes ...func(*Options)) *rig {
	r := newRig(t, append(changes, func(o *Options) {
		o.Authority = auth.New(auth.Options{Keys: []core.Key{
			{Name: "send", Primary: secret, Rights: core.RightSend}, {Name: "listen", Primary: secret, Rights: core.RightListen},
			{Name: "manage", Primary: secret, Rights: core.RightManage},
		}})
	})...).as(basic("manage", secret))
	r.create("queues", "q")
	r.create("topics", "t")
	r.create("topics/t/subscriptions", "s")
	r.put("q", 1, textMessage("x"))
	return r
}

func TestEachRouteNeedsItsRight(t *testing.T) {
	const (
		subscription = "/api/topics/{topic}/subscriptions/{subscription}"
		login        = "send listen manage other"
		see          = "send listen manage"
	)
	// Any route that is not here is for those who may manage.
	allowed := map[string]string{
		"GET /api/openapi.yaml": login + " nobody wrong",
		"GET /api/status":       login, "GET /api/counts": login, "GET /api/properties": login, "GET /api/topology": login, "POST /api/explain": login,
		"GET /api/queues": login, "GET /api/topics": login, "GET /api/subscriptions": login, "GET /metrics": login,
		"GET /api/queues/{queue}": see, "GET /api/topics/{topic}": see, "GET /api/topics/{topic}/subscriptions": see, "GET " + subscription: see,
		"POST /api/topics/{topic}/explain": see,
		"POST /api/queues/{queue}/send":    "send manage", "POST /api/topics/{topic}/send": "send manage",
		"GET " + subscription + "/rules": "listen manage", "GET " + subscription + "/rules/{rule}": "listen manage",
		"GET /api/messages/{source}": "listen manage", "GET /api/messages/{source}/{sequence}": "listen manage",
		"GET /api/messages/{source}/{sequence}/body": "listen manage", "GET /api/dump": "listen manage",
	}
	callers := [][2]string{
		{"nobody", ""}, {"wrong", basic("manage", "guess")}, {"other", token("api")},
		{"send", basic("send", secret)}, {"listen", basic("listen", secret)}, {"manage", token("")},
	}
	for _, route := range append(routes(), route{method: "GET", path: MetricsPath}) {
		name := route.method + " " + route.path
		t.Run(name, func(t *testing.T) {
			r, body := newGuardedRig(t), "{}"
			if route.method == "POST" && strings.HasSuffix(route.path, "s") {
				body = `{"name": "new"}`
			}
			for _, caller := range callers {
				got := r.do(r.as(caller[1]).request(route.method+" "+fillPath.Replace(route.path), body))
				may, refusal := caller[0] == "manage" || strings.Contains(allowed[name], caller[0]), 403
				if caller[0] == "nobody" || caller[0] == "wrong" {
					refusal = 401
				}
				if may && (got.Code == 401 || got.Code == 403) || !may && got.Code != refusal {
					t.Errorf("%s got %d: %.200s", caller[0], got.Code, got.Body)
				}
			}
		})
	}
}

func TestACallerSeesOnlyItsOwn(t *testing.T) {
	r := newGuardedRig(t)
	r.create("queues", "mine/a", "hidden")
	r.create("topics/t/subscriptions", `{"name": "hidden", "properties": {"forward-to": "mine/a"}}`)
	mine, subscriber := r.as(token("mine")), r.as(token("t/Subscriptions/s"))
	for _, path := range []string{"queues", "topics", "subscriptions", "topology", "/metrics", "counts?queue=hidden"} {
		if body := mine.get(path).Body.String(); strings.Contains(body, "hidden") || strings.Contains(body, "busbar_connections") {
			t.Errorf("%s: %s", path, body)
		}
	}
	mine.get("status").has("manager", "false", "user", "manage", "totals.queues", "1", "totals.active", "0", "totals.in", "0")
	subscriber.get("topics/t/subscriptions").has("items.*.name", `["s"]`)
	for _, name := range []string{"hidden", "absent"} {
		mine.expect(403, "GET queues/"+name, "")
		mine.expect(403, "GET messages/"+name, "")
		mine.expect(403, "POST explain", `{"rule": {"filter": true}, "stored": {"source": "`+name+`", "sequence": 1}}`)
		mine.expect(403, "PATCH queues/mine~a", `{"properties": {"forward-to": "`+name+`"}}`, "Send right")
		mine.expect(403, "POST queues", `{"name": "mine/b", "properties": {"forward-dead-letters-to": "`+name+`"}}`, "Send right")
	}
	mine.create("queues", `{"name": "mine/b", "properties": {"forward-to": "mine~a"}}`)
	r.as(basic("send", secret)).expect(200, "POST topics/t/explain", `{"message": {}}`).has("total", "0")

	// A sender can claim that its message died anywhere.
	claim := message.Draft{Annotations: []message.Entry{{Key: "x-opt-deadletter-source", Value: encoding.String("hidden")}}}
	r.put("mine/a", 1, claim.Append(nil))
	mine.expect(403, "POST messages/mine~a/resubmit", `{"all": true}`)
	r.expect(200, "POST messages/mine~a/resubmit", `{"all": true}`).has("done", "1")
	r.get("queues/hidden").has("counts.active", "1")
}

func TestABrowserIsAskedToLogInUnlessThePageHasAForm(t *testing.T) {
	r := newGuardedRig(t).as("")
	request := r.request("GET status", "")
	asked := r.do(request).Header().Get("WWW-Authenticate")
	request.Header.Set("X-Requested-With", "console")
	if again := r.do(request).Header().Get("WWW-Authenticate"); !strings.HasPrefix(asked, "Basic") || again != "" {
		t.Errorf("%q, then %q", asked, again)
	}
}

func TestSecretsAppearNowhere(t *testing.T) {
	var all bytes.Buffer
	r := newGuardedRig(t, func(o *Options) { o.Logger = slog.New(slog.NewTextHandler(&all, nil)) })
	address := silentListener(t)
	made := `{"name": "b", "mode": "pull", "url": "amqp://u:` + secret + `@` + address + `", "remote": "q"}`
	keys := func(key string) string { return `{"properties": {"keys": [` + key + `]}}` }
	for _, c := range []struct {
		status           int
		line, body, want string
	}{
		{200, "PATCH queues/q", keys(`{"name": "k", "key": "` + secret + `", "rights": ["send"]}`), `"keys":[{"name":"k","rights":["send"]}]`},
		{400, "PATCH queues/q", keys(`{"name": "k", "kee": "` + secret + `"}`), `nearest valid key is "key"`},
		{400, "PATCH queues/q", keys(`{"name": "k", "key": " ` + secret + `"}`), "space"},
		{400, "PATCH queues/q", keys(`"` + secret + `"`), "keys: expected"},
		{200, "PATCH queues/q", `{"properties": {"status": "active"}}`, `"name":"k"`},
		{201, "POST bridges", made, `"url":"amqp://` + address + `"`},
		{409, "POST bridges", made, "already"},
		{400, "POST bridges", `{"password": ` + secret + `}`, "not valid JSON at byte 14"},
		{400, "POST bridges", `{"pasword": "` + secret + `"}`, `nearest valid one is "password"`},
		{400, "POST bridges", `{"name": "c", "password": "` + secret + `"}`, "mode"},
		{200, "GET bridges", "", `"declared":false`},
		{200, "GET bridges/b", "", `"moved":0`},
		{200, "GET queues", "", `"name":"k"`},
		{200, "GET topology", "", "bridge:b"},
		{200, "GET connections", "", "items"},
		{200, "GET /metrics", "", `busbar_bridge_running{name="b"} 0`},
		{204, "DELETE bridges/b", "", ""},
		{404, "GET bridges/b", "", "no bridge"},
		{200, "GET audit", "", `"user":"manage","address":"192.0.2.1:1234","via":"api","action":"create bridge"`},
	} {
		all.Write(r.expect(c.status, c.line, c.body, c.want).Body.Bytes())
	}
	if strings.Contains(all.String(), secret) {
		t.Errorf("a secret got out:\n%s", &all)
	}
	r.as(basic("listen", secret)).get("queues/q").has("keys", "null")
	r.expect(200, "PATCH queues/q", `{"properties": {"keys": null}}`).has("keys", "null")
}
