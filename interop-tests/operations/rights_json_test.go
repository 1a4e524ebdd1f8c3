package operations

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// request reads an address as "METHOD PATH BODY". NEW stands for a number that no attempt has used.
func request(c client, line string) error {
	parts := append(strings.SplitN(strings.ReplaceAll(line, ".NEW", fresh("")), " ", 3), "")
	_, err := c.http(parts[0], parts[1], parts[2])
	return err
}

func jsonAttempts() []attempt {
	// The bridge's far end is the broker under test.
	bridge := func(c client, local string) error {
		name := strings.ReplaceAll(fresh("bridge"), ".", "-")
		err := request(c, `POST /api/bridges {"name":"`+name+`","mode":"push","url":"amqp://`+c.address+`","local":"`+local+`","remote":"far"}`)
		if err != nil {
			return err
		}
		return request(c, "DELETE /api/bridges/"+name)
	}
	return slices.Concat(
		each("bridge from", []use{{"mine", rootOnly}, {"theirs", rootOnly}}, bridge),
		each("", []use{
			{"GET /api/status", anyLoggedIn}, {"GET /api/queues", anyLoggedIn}, {"GET /api/topology", anyLoggedIn},
			{"GET /api/bridges", rootOnly}, {"GET /api/connections", rootOnly}, {"GET /api/audit", rootOnly}, {"GET /api/backup", rootOnly},
			{"GET /metrics", anyLoggedIn},
			{"GET /api/dump", readTheirs}, {"GET /api/dump?source=theirs", readTheirs}, {"GET /api/dump?source=mine.topic", readMine},
			{"GET /api/dump?source=mine.topic~Subscriptions~a", readA}, {"GET /api/dump?source=theirs~$DeadLetterQueue", readTheirs},

			{"GET /api/queues/mine", slices.Concat(sendMine, readMine)}, {"GET /api/queues/THEIRS", slices.Concat(sendTheirs, readTheirs)},
			{"POST /api/queues/mine/send {}", sendMine}, {"POST /api/topics/mine.topic/send {}", sendMine},
			{"POST /api/queues/theirs/send {}", sendTheirs}, {"POST /api/topics/theirs.topic/send {}", sendTheirs},
			{"POST /api/queues/mine~west/send {}", sendTheirs}, {"POST /api/queues/mine%2FSubscriptions/send {}", sendTheirs},

			{"GET /api/messages/mine", readMine}, {"GET /api/messages/mine.topic~Subscriptions~a~$DeadLetterQueue", readA},
			{"GET /api/messages/mine.topic~Subscriptions~b", readMine}, {"GET /api/messages/mine~Subscriptions", readTheirs},
			{"GET /api/messages/theirs", readTheirs}, {"GET /api/messages/theirs/1", readTheirs}, {"GET /api/messages/theirs/1/body", readTheirs},
			{"GET /api/messages/theirs%2F$DeadLetterQueue", readTheirs}, {"GET /api/messages/consumer.a.virtualtopic.theirs", readTheirs},
			{`POST /api/explain {"rule":{"sql":"1=1"},"stored":{"source":"theirs","sequence":1}}`, readTheirs},
			{`POST /api/topics/mine.topic/explain {"stored":{"source":"theirs","sequence":1}}`, readTheirs},

			{"GET /api/topics/mine.topic/subscriptions/a/rules", readA}, {"GET /api/topics/theirs.topic/subscriptions/a/rules/$Default", readTheirs},
			{`POST /api/topics/mine.topic/subscriptions/a/rules {"name":"r.NEW","sql":"1=1"}`, manageMine},
			{`POST /api/topics/theirs.topic/subscriptions/a/rules {"name":"r.NEW","sql":"1=1"}`, rootOnly},
			{`PATCH /api/topics/theirs.topic/subscriptions/a/rules/$Default {"sql":"1=1"}`, rootOnly},
			{"DELETE /api/topics/theirs.topic/subscriptions/a/rules/$Default", rootOnly},

			{`POST /api/queues {"name":"mine.NEW"}`, manageMine}, {`POST /api/queues {"name":"theirs.NEW"}`, rootOnly},
			{`POST /api/queues {"name":"mine~x.NEW"}`, rootOnly}, {`POST /api/queues {"name":"Consumer.C.VirtualTopic.theirs"}`, rootOnly},
			{`POST /api/topics {"name":"part.>"}`, rootOnly},
			{`POST /api/topics/mine.topic/subscriptions {"name":"s.NEW"}`, manageMine}, {`POST /api/topics/theirs.topic/subscriptions {"name":"mine"}`, rootOnly},
			{`POST /api/queues {"name":"mine.NEW","properties":{"forward-to":"mine.2"}}`, manageMine},
			{`POST /api/queues {"name":"mine.NEW","properties":{"forward-to":"theirs"}}`, rootOnly},
			{`POST /api/queues {"name":"mine.NEW","properties":{"forward-to":"mine/Subscriptions"}}`, rootOnly},
			{`PATCH /api/queues/mine {"properties":{"max-delivery-count":3}}`, manageMine},
			{`PATCH /api/queues/mine {"properties":{"forward-dead-letters-to":"THEIRS"}}`, rootOnly},
			{`PATCH /api/queues/theirs {"properties":{"max-delivery-count":3}}`, rootOnly},

			{`POST /api/messages/mine~$DeadLetterQueue/resubmit {"all":true}`, manageMine},
			{`POST /api/messages/theirs~$DeadLetterQueue/resubmit {"all":true}`, rootOnly},
			{`POST /api/messages/theirs/remove {"sequences":[1]}`, rootOnly},
			{"POST /api/messages/mine/purge {}", manageMine}, {"POST /api/messages/theirs/purge {}", rootOnly},
			{"DELETE /api/topics/theirs.topic/subscriptions/a", rootOnly}, {"DELETE /api/topics/theirs.topic", rootOnly},
			{"DELETE /api/queues/mine~Subscriptions", rootOnly},
		}, request),
	)
}

// readablePaths are those of the replies that tell of many entities.
var readablePaths = []string{"/api/status", "/api/queues", "/api/topics", "/api/subscriptions", "/api/topology", "/metrics"}

func TestListsAndMetricsHideOtherPeoplesEntities(t *testing.T) {
	b := serveRoles(t)
	check(t, request(b.as(t, "root", rolePassword), `PATCH /api/queues/theirs {"properties":{"forward-to":"mine"}}`))
	for role, sees := range map[string]bool{"root": true, "manager": false, "subscriber": false} {
		var all string
		for _, path := range readablePaths {
			all += must(b.as(t, role, rolePassword).http(http.MethodGet, path, ""))(t)
		}
		if expectText(t, all, "mine.topic"); strings.Contains(all, `"theirs`) != sees {
			t.Errorf("%s is shown: %s", role, all)
		}
	}
}
