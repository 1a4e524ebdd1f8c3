package server

import (
	"context"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"
)

func TestAnEmbeddedBrokerGivesItsMigrationReport(t *testing.T) {
	if report := StartForTest(t, Options{}).MigrationReport(); report != nil {
		t.Errorf("without a target, the report is %+v", report)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, session := startWithSession(ctx, t, Options{Config: parseConfig(t, "target: servicebus-premium")})
	sender, err := session.NewSender(ctx, "payment reminders", nil)
	check(t, err)
	check(t, sender.Send(ctx, client.NewMessage([]byte("x")), nil))
	if report := s.MigrationReport(); !report.Fails || len(report.Failed) != 1 || report.Failed[0].ID != "entity-name" {
		t.Errorf("the report has %+v", report.Failed)
	}
}
