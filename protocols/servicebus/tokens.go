package servicebus

import (
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/auth"
)

// maxTokens bounds the tokens that one connection holds. SDKs put about two for each entity.
const maxTokens = 1 << 15

var emulatorFlag = regexp.MustCompile(`(?i);UseDevelopmentEmulator=true;?$`)

// Password undoes what Microsoft's JMS library does to a connection string's key: it takes a flag that follows for part of it.
func Password(sent string) string { return emulatorFlag.ReplaceAllString(sent, "") }

// Access is what a connection may do: by its login, and by the tokens that it has put. It is safe for concurrent use.
type Access struct {
	Authority *auth.Authority
	// Login may be nil, and is set before any other use.
	Login *auth.Grant

	mu     sync.Mutex
	tokens map[string]*auth.Grant // by audience
	bytes  atomic.Int64
}

// PutToken carries out a request to $cbs, and returns the reply and whether the token was good.
// As in the cloud, a good one for an entity that does not exist is answered with that. The Go SDK reports it in no other way.
func (a *Access) PutToken(r *Request, c Caller) (reply []byte, accepted bool) {
	if err := a.putToken(r); err != nil {
		return r.reply(answer{}, err), false
	}
	return r.reply(answer{status: http.StatusAccepted}, c.missing(PathOf(r.property("name")))), true
}

func (a *Access) putToken(r *Request) error {
	if operation := r.property("operation"); operation != "put-token" {
		return core.Errorf(core.NotAllowed, "$cbs takes put-token, not %.100q", operation)
	}
	token, isBinary := r.Body().Binary()
	if !isBinary {
		token, _ = r.Body().Text()
	}
	grant, err := a.Authority.Token(string(token))
	if err != nil || a.Authority.Open() {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	audience := strings.ToLower(PathOf(r.property("name")))
	if a.tokens[audience] == nil && len(a.tokens) >= maxTokens {
		return core.Errorf(core.OverLimit, "the connection has reached the limit of %d tokens", maxTokens)
	}
	if a.tokens == nil {
		a.tokens = map[string]*auth.Grant{}
	}
	if a.tokens[audience] == nil {
		a.bytes.Add(tokenBytes(audience))
	}
	a.tokens[audience] = grant
	return nil
}

func tokenBytes(audience string) int64 { return 1<<10 + 2*int64(len(audience)) }

// Bytes returns about how much memory the tokens take.
func (a *Access) Bytes() int { return int(a.bytes.Load()) }

// Check returns nil if the login or any token gives the right on the path.
func (a *Access) Check(right core.Rights, path string) error {
	if a.Authority.Open() {
		return nil
	}
	err := a.Login.Check(right, path)
	if err == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if right == 0 && len(a.tokens) > 0 { // any credentials will do
		return nil
	}
	if meant := a.tokens[strings.ToLower(path)]; meant != nil {
		if err = meant.Check(right, path); err == nil {
			return nil
		}
	}
	if a.tokenFor(right, path) != nil {
		return nil
	}
	return err
}

// tokenFor returns any token that gives the right on the path, or nil. It expects mu held.
func (a *Access) tokenFor(right core.Rights, path string) *auth.Grant {
	for _, grant := range a.tokens {
		if grant.Covers(path) && grant.Check(right, path) == nil { // wording a refusal for each of thousands would be slow
			return grant
		}
	}
	return nil
}

// Name returns that of the login or key that gives the right on the path, or "".
func (a *Access) Name(right core.Rights, path string) string {
	if a.Login.Check(right, path) == nil {
		return a.Login.Name
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if grant := a.tokenFor(right, path); grant != nil {
		return grant.Name
	}
	return ""
}

// Anonymous reports whether the connection needs credentials and has never shown any.
func (a *Access) Anonymous() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.Authority.Open() && a.Login == nil && a.tokens == nil
}

// DropExpired forgets the tokens that have run out, and reports whether there were any.
func (a *Access) DropExpired() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	before, now := len(a.tokens), time.Now()
	maps.DeleteFunc(a.tokens, func(audience string, grant *auth.Grant) bool {
		expired := !grant.Expires.IsZero() && grant.Expires.Before(now)
		if expired {
			a.bytes.Add(-tokenBytes(audience))
		}
		return expired
	})
	return len(a.tokens) < before
}
