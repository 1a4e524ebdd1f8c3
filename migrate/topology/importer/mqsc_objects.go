package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// mqObject is an object of a queue manager as the commands so far have left it.
type mqObject struct {
	kind, name string
	at         place
	// attributes are only those that the mapping reads. The others are noted as they come.
	attributes []keyword
	deleted    bool
}

func (o *mqObject) get(name string) keyword {
	if i := slices.IndexFunc(o.attributes, func(k keyword) bool { return k.name == name }); i >= 0 {
		return o.attributes[i]
	}
	return keyword{name: name, at: o.at}
}

func (o *mqObject) put(k keyword) {
	o.attributes = append(slices.DeleteFunc(o.attributes, func(old keyword) bool { return old.name == k.name }), k)
}

// isSystem is true of the objects that a queue manager has for itself.
func (o *mqObject) isSystem() bool {
	return strings.HasPrefix(o.name, "SYSTEM.") || strings.HasPrefix(o.name, "AMQ.") || o.kind == "SUB" && strings.Contains(o.name, " SYSTEM.BROKER.")
}

// mqKey tells objects apart. The kinds of queue share their names.
type mqKey struct{ family, name string }

func keyOf(kind, name string) mqKey {
	if kind[0] == 'Q' && kind != "QMGR" {
		kind = "QUEUE"
	}
	return mqKey{kind, name}
}

var (
	mqSynonyms = map[string]string{
		"DEF": "DEFINE", "ALT": "ALTER", "DEL": "DELETE", "QL": "QLOCAL", "QA": "QALIAS", "QR": "QREMOTE", "QM": "QMODEL", "CHL": "CHANNEL",
		"TARGQ": "TARGET", "PRO": "PROCESS", "NL": "NAMELIST", "LSTR": "LISTENER",
	}
	// mqActions run, show or end something, and define nothing.
	mqActions = set("DISPLAY DIS START STA STOP REFRESH REF RESET RESOLVE RES RESUME SUSPEND PING CLEAR PURGE END EXIT QUIT ARCHIVE BACKUP MOVE RECOVER RVERIFY")
	// mqTemplates are what a new object of each kind that maps starts from.
	mqTemplates = map[string]string{
		"QLOCAL": "SYSTEM.DEFAULT.LOCAL.QUEUE", "QALIAS": "SYSTEM.DEFAULT.ALIAS.QUEUE", "QREMOTE": "SYSTEM.DEFAULT.REMOTE.QUEUE",
		"QMODEL": "SYSTEM.DEFAULT.MODEL.QUEUE", "TOPIC": "SYSTEM.DEFAULT.TOPIC", "SUB": "SYSTEM.DEFAULT.SUB", "QMGR": "",
	}
	mqAdvice = map[string]string{
		"CHANNEL": "clients connect over AMQP, and " + adviceBridge, "LISTENER": adviceListen,
		"AUTHREC": adviceUsers, "CHLAUTH": adviceUsers, "AUTHINFO": adviceUsers, "PROCESS": adviceTrigger,
	}
	mqMapped = set("BOTHRESH BOQNAME MAXMSGL PUT GET USAGE CAPEXPRY CUSTOM TARGET TARGTYPE DEADQ TOPICSTR TOPICOBJ PUB DEST DESTCLAS DESTQMGR SELECTOR WSCHEMA")

	// mqBehaviour are attributes that clients can tell, unless they have one of the values that match Busbar.
	mqBehaviour = map[string]struct{ harmless, advice string }{
		"MAXDEPTH": {"999999999", `Busbar limits a queue in bytes, by "max-size"`},
		"TRIGGER":  {"-", adviceTrigger}, "NOSHARE": {"-", adviceSoleUser}, "CLUSTER": {"", adviceOneNode}, "CLUSNL": {"", adviceOneNode},
		"MSGDLVSQ": {"PRIORITY", "Busbar delivers a higher priority first"}, "SUB": {"ASPARENT ENABLED", adviceUsers},
		"DURSUB": {"ASPARENT YES", "any subscriber may be durable"}, "EXPIRY": {"UNLIMITED", "the subscription does not end"},
		"REQONLY": {"NO", "Busbar retains no publications"}, "PUBPRTY": {"ASPUB", "a message keeps its priority"},
		"STREAMQ":  {"", strings.TrimPrefix(cannotCopyQueue, "%s: ")},
		"WILDCARD": {"PASSTHRU", "wildcard subscribers get the topic's messages"}, "CONNAUTH": {"", adviceUsers}, "SSLKEYR": {"", adviceTLS},
	}
	// mqTuning describe an object, tune the queue manager, or give defaults that a JMS client always overrides.
	mqTuning = set(`DESCR ALTDATE ALTTIME CRDATE CRTIME CURDEPTH IPPROCS OPPROCS ACCTQ MONQ STATQ CLCHNAME CLWLPRTY CLWLRANK CLWLUSEQ DEFBIND DEFPRTY DEFPSIST
		DEFPRESP DEFREADA DEFSOPT DEFTYPE DISTL HARDENBO NOHARDENBO IMGRCOVQ INITQ PROCESS NOTRIGGER SHARE TRIGDATA TRIGDPTH TRIGMPRI TRIGTYPE NPMCLASS PROPCTL
		QDEPTHHI QDEPTHLO QDPHIEV QDPLOEV QDPMAXEV QSVCIEV QSVCINT RETINTVL SCOPE STRMQOS MAXFSIZE OTELTRAC OTELPCTL STGCLASS CFSTRUCT INDXTYPE QSGDISP CMDSCOPE
		FORCE NOFORCE TYPE CLROUTE COMMINFO MCAST MDURMDL MNDURMDL NPMSGDLV PMSGDLV PROXYSUB PUBSCOPE SUBSCOPE USEDLQ DESTCORL PSPROP PUBACCT PUBAPPID SUBLEVEL
		SUBUSER USERDATA VARUSER SUBID SUBTYPE DURABLE SELTYPE DISTYPE RNAME RQMNAME XMITQ`)
)

const adviceTrigger = "Busbar starts no programs; keep the consumer running"

// run applies one command, and reports whether it is MQSC.
func (m *mqsc) run(command []keyword, at place) bool {
	for i := range command {
		command[i].name = cmp.Or(mqSynonyms[command[i].name], command[i].name)
	}
	verb := command[0].name
	if mqActions[verb] {
		m.Add(ignored, at, "%s, which defines nothing", verb)
		return true
	}
	if len(command) < 2 || !slices.Contains([]string{"DEFINE", "ALTER", "DELETE", "SET"}, verb) {
		m.Add(leftOut, at, "a line that is no MQSC command")
		return false
	}
	kind, name, attributes := command[1].name, command[1].value, command[2:]
	template, maps := mqTemplates[kind]
	switch object := (&mqObject{kind: kind, name: name, at: at}); {
	case !maps && object.isSystem():
		m.Add(ignored, at, "the queue manager's own objects")
	case !maps || verb == "SET":
		m.Add(leftOut, at, "%s", strings.TrimSuffix(fmt.Sprintf("%s %.40s: %s", verb, kind, mqAdvice[kind]), ": "))
	case name == "" && kind != "QMGR":
		m.Add(leftOut, at, "%s %s with no name", verb, kind)
	default:
		m.change(verb, object, template, attributes)
	}
	return true
}

func (m *mqsc) change(verb string, o *mqObject, template string, attributes []keyword) {
	key := keyOf(o.kind, o.name)
	existing := m.byKey[key]
	given := func(name string) int {
		return slices.IndexFunc(attributes, func(k keyword) bool { return k.name == name })
	}
	switch {
	case verb == "DELETE" && existing == nil:
		m.Add(ignored, o.at, "DELETE of an object that these files do not define")
		return
	case verb == "DELETE":
		existing.deleted = true
		delete(m.byKey, key)
		return
	case existing != nil && (existing.kind != o.kind || verb == "DEFINE" && given("REPLACE") < 0):
		m.Add(leftOut, o.at, "%s %s(%.100s), which MQ would refuse: it is defined at %s", verb, o.kind, o.name, existing.at)
		return
	case verb == "ALTER" && existing != nil:
		o = existing
	default:
		if verb == "ALTER" && o.kind != "QMGR" && !o.isSystem() {
			m.Add(assumed, o.at, "%s(%.100s) exists, with default attributes but for these", o.kind, o.name)
		}
		if i := given("LIKE"); i >= 0 {
			if template = attributes[i].value; m.byKey[keyOf(o.kind, template)] == nil && !strings.HasPrefix(template, "SYSTEM.") {
				m.Add(leftOut, attributes[i].at, "LIKE(%.100s), which these files do not define", template)
			}
		}
		if like := m.byKey[keyOf(o.kind, template)]; like != nil {
			o.attributes = slices.Clone(like.attributes)
		}
		if existing != nil {
			existing.deleted = true
		}
		m.byKey[key], m.objects = o, append(m.objects, o)
	}
	for _, k := range attributes {
		m.setAttribute(o, k, o.name == template)
	}
}

func (m *mqsc) setAttribute(o *mqObject, k keyword, isTemplate bool) {
	behaviour, matters := mqBehaviour[k.name]
	switch {
	case mqMapped[k.name]:
		k.name, k.value = strings.Clone(k.name), strings.Clone(k.value) // or each would keep its whole command
		o.put(k)
	case k.name == "LIKE" || k.name == "REPLACE" || k.name == "NOREPLACE":
	case o.isSystem() && !isTemplate, o.kind == "QREMOTE", o.kind == "QMODEL": // the note on the object covers it
	case matters && k.value != behaviour.harmless && !slices.Contains(strings.Fields(behaviour.harmless), k.value):
		m.Add(leftOut, k.at, "%s: %s", k.name, behaviour.advice)
	case matters || mqTuning[k.name]:
		m.Add(ignored, k.at, "%s", k.name)
	case o.kind == "QMGR":
		m.Add(ignored, k.at, "the queue manager's other attributes")
	default:
		m.Add(leftOut, k.at, "the attribute %.40s", k.name)
	}
}
