package core

import (
	"cmp"
	"container/list"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/wal"
)

// maxSessionID is in bytes. Service Bus allows 128 characters.
const maxSessionID = 512

// BlankSession stands for the empty session ID, which Service Bus allows, so that "" can mean none. No other ID is not UTF-8.
const BlankSession = "\xff"

// SessionName returns the name of the session that an AMQP value identifies, or "" if it is null.
func SessionName(id encoding.Value) (string, error) {
	text, ok := id.Text()
	switch {
	case id.IsNull():
		return "", nil
	case !ok || len(text) > maxSessionID || !utf8.Valid(text):
		return "", Errorf(Invalid, "a session ID must be a string of at most %d bytes", maxSessionID)
	}
	return cmp.Or(string(text), BlankSession), nil
}

// SessionID is the reverse of SessionName.
func SessionID(name string) string { return strings.TrimPrefix(name, BlankSession) }

// sessionIn returns the session of a message for an entity that requires one.
func sessionIn(e *Entity, m *message.Message) (string, error) {
	name, err := SessionName(m.Field(message.GroupID))
	if name == "" && err == nil {
		err = Errorf(NotAllowed, "%s requires sessions, and no session ID (JMSXGroupID) was given", e)
	}
	return name, err
}

// sessions indexes the messages of a queue that requires them, so that no step
// depends on how many sessions or messages there are. It costs eight bytes a message.
type sessions struct {
	queue      *queue
	byName     map[string]*session
	byNumber   map[uint32]*session // references hold the number
	lastNumber uint32
	sorted     []string // the names; nil after a change
	changes    uint64
	nameBytes  int
	memory     index

	free    list.List   // of *session with a ready message and no holder, longest waiting first
	waiting list.List   // of *Consumer that will take any session
	stirred []*Consumer // holders that may have a message to take
}

// session exists while it has a message, a state or a holder.
type session struct {
	name   string
	number uint32
	ready  seqList
	aside  seqList // its other messages
	holder *Consumer
	inFree *list.Element

	state   blob  // as applied; the zero blob for none
	updated int64 // when the state was set
}

func newSessions(q *queue) *sessions {
	return &sessions{queue: q, byName: map[string]*session{}, byNumber: map[uint32]*session{}}
}

// named returns a session, which the caller must give something to keep it.
func (all *sessions) named(name string) *session {
	if s := all.byName[name]; s != nil {
		return s
	}
	for all.lastNumber++; all.lastNumber == 0 || all.byNumber[all.lastNumber] != nil; {
		all.lastNumber++
	}
	return all.add(&session{name: name, number: all.lastNumber})
}

func (all *sessions) add(s *session) *session {
	all.byName[s.name], all.byNumber[s.number] = s, s
	all.nameBytes += len(s.name)
	all.sorted, all.changes = nil, all.changes+1
	return s
}

func (s *session) listFor(state refState) *seqList {
	switch state {
	case gone:
		return nil
	case ready:
		return &s.ready
	}
	return &s.aside
}

func (s *session) hasState() bool { return s.state.Location != wal.Location{} }

func (s *session) hasContent() bool { return s.ready.len()+s.aside.len() > 0 || s.hasState() }

// move follows a message from one state to another.
func (all *sessions) move(r *ref, from, to refState) {
	s := all.byNumber[r.group]
	leaves, joins := s.listFor(from), s.listFor(to)
	if leaves == joins {
		return
	}
	if leaves != nil {
		leaves.remove(r.seq)
	}
	if joins != nil {
		joins.insert(r.seq)
	}
	if to == ready && s.holder != nil && s.holder.hold != nil {
		s.holder.stir()
	}
	all.review(s)
}

// review puts a session that has changed where it now belongs.
func (all *sessions) review(s *session) {
	if s.holder != nil && s.holder.hold == nil && s.ready.len()+s.aside.len() == 0 {
		s.holder = nil // a consumer that asked for no session keeps one only while it has messages
	}
	switch free := s.holder == nil && s.ready.len() > 0; {
	case free && s.inFree == nil:
		s.inFree = all.free.PushBack(s)
	case !free && s.inFree != nil:
		all.free.Remove(s.inFree)
		s.inFree = nil
	}
	if s.holder == nil && !s.hasContent() {
		delete(all.byName, s.name)
		delete(all.byNumber, s.number)
		all.sorted, all.changes, all.nameBytes = nil, all.changes+1, all.nameBytes-len(s.name)
	}
	if all.memory.due() || len(all.byName) == 0 {
		all.reweigh()
	}
}

func (all *sessions) setHolder(s *session, c *Consumer) {
	s.holder = c
	all.review(s)
}

func (all *sessions) releaseAll(holder *Consumer) {
	for _, s := range all.byName {
		if s.holder == holder {
			all.setHolder(s, nil)
		}
	}
}

// dispatch gives free sessions to those who wait, and messages to those who hold sessions.
func (all *sessions) dispatch(budget *int) {
	for all.free.Len() > 0 && all.waiting.Len() > 0 {
		all.waiting.Front().Value.(*Consumer).takeSession(all.free.Front().Value.(*session))
	}
	blockedCount := 0
	for i := 0; i < len(all.stirred); i++ { // taking messages can stir others
		c := all.stirred[i]
		if c.hungry = c.fillFromSession(budget); c.hungry {
			all.stirred[blockedCount] = c
			blockedCount++
		}
	}
	all.stirred = slices.Delete(all.stirred, blockedCount, len(all.stirred))
}

// index adds the messages of a page that a checkpoint names. The checkpoint leaves
// them out, as it would otherwise grow with the backlog.
func (all *sessions) index(p *page) error {
	b := all.queue.broker
	if err := b.loadPageNow(p); err != nil {
		return err
	}
	defer b.unload(p)
	return all.indexResident(p)
}

func (all *sessions) indexResident(p *page) error {
	if slices.ContainsFunc(p.refs, func(r ref) bool { return all.byNumber[r.group] == nil }) {
		return errMalformed
	}
	for i := range p.refs {
		r := &p.refs[i]
		s := all.byNumber[r.group]
		s.listFor(r.state).insert(r.seq)
		all.review(s)
	}
	return nil
}

func (all *sessions) snapshot(state []byte) []byte {
	if all == nil {
		return putUint(state, 0)
	}
	state = putUint(state, len(all.byName))
	for _, s := range all.byName {
		state = putUint(putLocation(putUint(putBytes(state, s.name), s.number), s.state.Location), s.updated)
	}
	return state
}

func (q *queue) restoreSessions(d *decoder) {
	for range d.count() {
		s := &session{name: string(d.bytes()), number: uint32(d.uint()), state: blob{Location: d.location()}, updated: int64(d.uint())}
		if d.err != nil || s.hasState() && s.state.Segment.Kind() != wal.KindLog ||
			q.sessions != nil && (q.sessions.byName[s.name] != nil || q.sessions.byNumber[s.number] != nil) {
			d.fail()
			return
		}
		if q.sessions == nil { // a change of the entity was pending, which only an empty one allows
			continue
		}
		if q.sessions.add(s); s.hasState() {
			q.broker.hold(s.state.Location)
		}
		q.sessions.lastNumber = max(q.sessions.lastNumber, s.number)
	}
}

// forgetEmpty drops the sessions that the checkpoint had only for a holder or for unlogged messages.
func (all *sessions) forgetEmpty() {
	for _, s := range all.byName {
		all.review(s)
	}
}
