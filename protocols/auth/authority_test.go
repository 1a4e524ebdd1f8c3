package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busbar-mq/busbar/core"
)

const farOff = "4102444800"

func signature(secret, encodedResource, expiry string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(encodedResource + "\n" + expiry))
	return url.QueryEscape(base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

func rawToken(encodedName, secret, encodedResource, expiry string) string {
	return fmt.Sprintf("SharedAccessSignature sr=%s&sig=%s&se=%s&skn=%s", encodedResource, signature(secret, encodedResource, expiry), expiry, encodedName)
}

func tokenFor(name, secret, path string) string {
	return rawToken(name, secret, url.QueryEscape("sb://localhost/"+path), farOff)
}

// newTestAuthority's secrets all contain "secret".
func newTestAuthority() *Authority {
	own := func(secret string) []core.Key {
		return []core.Key{{Name: "own", Primary: secret, Rights: core.RightManage}}
	}
	entities := []Entity{
		{Name: "a", Keys: own("a-secret")}, {Name: "A"}, {Name: "a/b", Keys: own("b-secret")},
		{Name: "News", Topic: true, Keys: own("news-secret")}, {Name: "News/Subscriptions"},
	}
	return New(Options{
		Keys: []core.Key{
			{Name: "root", Primary: "secret", Secondary: "second-secret", Rights: core.RightManage},
			{Name: "sender", Primary: "send-secret", Rights: core.RightSend},
			{Name: "odd name$", Primary: "secret", Rights: core.RightManage},
		},
		Lookup: func(name string) (found Entity, exists bool) {
			for _, entity := range entities {
				if entity.Name == name {
					return entity, true
				}
				if strings.EqualFold(entity.Name, name) {
					found, exists = entity, true
				}
			}
			return found, exists
		},
	})
}

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if core.CodeOf(err) != core.Unauthorized || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want a refusal with %q and no secret", err, want)
	}
}

func mustGrant(t *testing.T, a *Authority, token string) *Grant {
	t.Helper()
	grant, err := a.Token(token)
	if err != nil {
		t.Fatalf("%s: %v", token, err)
	}
	return grant
}

func TestAnOpenAuthorityAcceptsAnything(t *testing.T) {
	for _, a := range []*Authority{nil, New(Options{})} {
		login, err := a.Login(t.Context(), "$jwt", "anything")
		if err != nil || !a.Open() || a.HasKeys() {
			t.Fatalf("%v, open %v, keys %v", err, a.Open(), a.HasKeys())
		}
		for _, grant := range []*Grant{login, mustGrant(t, a, "Bearer x"), mustGrant(t, a, rawToken("k", "s", "host%2Fother", "1"))} {
			if err := grant.Check(core.RightManage, "q"); err != nil {
				t.Error(err)
			}
		}
	}
	expectRefusal(t, (*Grant)(nil).Check(core.RightSend, "q"), "needs a login or a token")
}

func TestLogin(t *testing.T) {
	a := newTestAuthority()
	a.Update(Options{Keys: a.roster.Load().keys, Users: []User{{Name: "app", PasswordHash: cheapHash(t, "app-secret")}}})
	for _, c := range []struct{ name, password, refusal, listen string }{
		{"app", "app-secret", "", ""},
		{"root", "secret", "", ""},
		{"root", "second-secret", "", ""},
		{"sender", "send-secret", "", `key "sender" lacks the Listen right`},
		{"sender", "", errLogin.Error(), ""},
		{"sender", "secret", errLogin.Error(), ""},
		{"app", "secret", errLogin.Error(), ""},
		{"secret", "secret", errLogin.Error(), ""},
		{"own", "a-secret", errLogin.Error(), ""},
		{"$jwt", "secret", "Entra ID", ""},
	} {
		grant, err := a.Login(t.Context(), c.name, c.password)
		if c.refusal != "" {
			expectRefusal(t, err, c.refusal)
		} else if err != nil || grant.Name != c.name || grant.Check(core.RightSend, "q") != nil {
			t.Errorf("%s cannot send: %v", c.name, err)
		} else if err := grant.Check(core.RightListen, "q"); c.listen != "" {
			expectRefusal(t, err, c.listen)
		} else if err != nil {
			t.Error(err)
		}
	}
}

// Each row spells the key's name and the resource as that SDK's source does.
func TestTokensAsTheSDKsWriteThem(t *testing.T) {
	a := newTestAuthority()
	for _, c := range []struct{ sdk, name, resource, scope string }{
		{"Go", "odd name$", "amqp%3a%2f%2flocalhost%3a5672%2ft%2fsubscriptions%2fs", "t/subscriptions/s"},
		{"Go, operations", "odd name$", "amqp%3a%2f%2flocalhost%2fq%2f%24management", "q"},
		{"Go, a ready-made token", "odd name$", "localhost", ""},
		{"Go over HTTP", "odd name$", "https%3a%2f%2flocalhost%2f%24resources%2fqueues%3f%2524top%3d100%26api-version%3d2021-05", "$resources/queues"},
		{"JavaScript", "odd%20name%24", "sb%3A%2F%2Flocalhost%3A5672%2FQ%2F%24DeadLetterQueue", "Q/$DeadLetterQueue"},
		{"JavaScript over HTTP", "odd name$", "http%3a%2f%2flocalhost%2ft%2fsubscriptions%2fs%2frules%2f%2524default%3fapi-version%3d2021-05", "t/subscriptions/s/rules/$default"},
		{"Python", "odd%2Bname%2524", "sb%3A%2F%2Flocalhost%2Fmy+queue", "my queue"},
		{"Python over HTTP", "odd%2Bname%2524", "https%3A%2F%2Flocalhost", ""},
		{"Java", "odd+name%24", "amqp%3A%2F%2Flocalhost%2Forders%2Fwest", "orders/west"},
		{".NET over HTTP", "odd+name%24", "https%3A%2F%2Flocalhost%3A5300%2Ft%2FSubscriptions%2F", "t/Subscriptions"},
	} {
		if grant := mustGrant(t, a, rawToken(c.name, "secret", c.resource, farOff)); grant.scope != c.scope || grant.Name != "odd name$" {
			t.Errorf("%s: key %q, scope %q", c.sdk, grant.Name, grant.scope)
		}
	}
	// JavaScript's HTTP client puts the resource last.
	mustGrant(t, a, "SharedAccessSignature sig="+signature("second-secret", "h", farOff)+"&se="+farOff+"&skn=root&sr=h")
}

func TestBadTokens(t *testing.T) {
	a := newTestAuthority()
	good := tokenFor("root", "secret", "q")
	for token, want := range map[string]string{
		"Bearer secret":                                   "Entra ID",
		"eyJhbG.secret.x":                                 "Entra ID",
		tokenFor("root", "wrong-secret", "q"):             errSignature.Error(),
		tokenFor("nobody", "secret", "q"):                 errSignature.Error(),
		tokenFor("sender", "", "q"):                       errSignature.Error(),
		tokenFor("own", "a-secret", ""):                   errSignature.Error(),
		tokenFor("own", "a-secret", "a/b"):                errSignature.Error(),
		strings.Replace(good, "%2Fq", "%2Fr", 1):          errSignature.Error(),
		strings.Replace(good, farOff, farOff+"0", 1):      errSignature.Error(),
		good + "&sr=localhost":                            "twice",
		good + "&x=" + strings.Repeat("x", maxTokenBytes): "longer",
		strings.Replace(good, "skn=", "secret=", 1):       "no skn field",
		strings.Replace(good, "sig=", "sig=secret!", 1):   "sig field",
		rawToken("root", "secret", "%secret", farOff):     "sr field",
		rawToken("root", "secret", "h", "-1"):             "se field",
		rawToken("root", "secret", "h", "0"):              "expired at 1970-01-01T00:00:00Z",
	} {
		_, err := a.Token(token)
		expectRefusal(t, err, want)
	}
}

func TestWhatATokenCovers(t *testing.T) {
	a := newTestAuthority()
	for _, c := range []struct{ name, secret, scope, covered, uncovered string }{
		{"root", "secret", "", "q a/b $Resources/Queues", ""},
		{"root", "secret", "Q", "q Q/$management q/$DeadLetterQueue q/r", "q2 r r/q"},
		{"root", "secret", "t", "t/Subscriptions/s t/subscriptions/s/$DeadLetterQueue/$management", "tt/Subscriptions/s"},
		{"root", "secret", "t/Subscriptions/s", "T/subscriptions/S t/Subscriptions/s/Rules/r", "t t/Subscriptions t/Subscriptions/s2"},
		{"root", "secret", "q/$management", "q q/$management", "r"},
		{"own", "a-secret", "a", "a a/$management a/$deadletterqueue a/$Transfer/$DeadLetterQueue", "A A/$management a/b a/b/$management a/c a/$c a/Subscriptions/s"},
		{"own", "b-secret", "a/b/$DeadLetterQueue", "a/b/$DeadLetterQueue A/B/$DeadLetterQueue", "a a/b"},
		{"own", "news-secret", "news", "News NEWS news/Subscriptions/s/$DeadLetterQueue news/Subscriptions/s/Rules/r", "news/local news/subscriptions news/Subscriptions/$DeadLetterQueue/$management"},
		{"own", "news-secret", "news/subscriptions/s", "News/Subscriptions/s", "News News/Subscriptions/r"},
	} {
		grant := mustGrant(t, a, tokenFor(c.name, c.secret, c.scope))
		for path := range strings.FieldsSeq(c.covered) {
			if err := grant.Check(core.RightSend|core.RightListen, path); err != nil {
				t.Errorf("a token for %q: %v", c.scope, err)
			}
		}
		for path := range strings.FieldsSeq(c.uncovered) {
			expectRefusal(t, grant.Check(core.RightSend, path), fmt.Sprintf("%q", path))
		}
		if err := grant.Check(core.RightManage, ""); (err == nil) != (c.scope == "") {
			t.Errorf("a token for %q, on the namespace: %v", c.scope, err)
		}
	}
}

func TestAGrantExpiresWithItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newTestAuthority()
		expires := time.Now().Add(time.Hour)
		grant := mustGrant(t, a, rawToken("root", "secret", "h", fmt.Sprint(expires.Unix())))
		if err := grant.Check(core.RightSend, "q"); err != nil || !grant.Expires.Equal(expires) {
			t.Errorf("%v, until %v", err, grant.Expires)
		}
		time.Sleep(time.Hour)
		expectRefusal(t, grant.Check(core.RightSend, "q"), "expired")
		mustGrant(t, a, rawToken("root", "secret", "h", "18446744073709551615"))
	})
}

func TestAnAcceptedTokenExpiresByTheMonotonicClock(t *testing.T) {
	expires := mustGrant(t, newTestAuthority(), rawToken("root", "secret", "h", fmt.Sprint(time.Now().Unix()+3600))).Expires
	if expires.String() == expires.Round(0).String() { // Round strips the monotonic reading
		t.Errorf("it expires at %v", expires)
	}
}

func FuzzToken(f *testing.F) {
	f.Add(tokenFor("own", "news-secret", "news/Subscriptions/s/$management"))
	f.Add(rawToken("odd%2Bname%2524", "secret", "https%3a%2f%2fh%2f%2524a%3fb", farOff))
	f.Add("Bearer x")
	a := newTestAuthority()
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := parseToken(text); err == nil {
			if _, covered := cutSegments(parsed.scope+"/$management", parsed.scope); !covered {
				t.Errorf("the scope %q does not cover its own operations", parsed.scope)
			}
		}
		if grant, err := a.Token(text); (grant == nil) != (core.CodeOf(err) == core.Unauthorized) {
			t.Errorf("got %v, %v", grant, err)
		}
	})
}
