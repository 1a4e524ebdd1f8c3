package interop

import (
	"encoding/json"
	"errors"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/migrate"
)

// outcome runs a command that may fail.
func outcome(t *testing.T, cmd *exec.Cmd) (stdout, stderr string, status int) {
	t.Helper()
	printed, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(printed), string(exit.Stderr), exit.ExitCode()
	}
	check(t, err)
	return string(printed), "", 0
}

func TestTheMigrationReportOutlivesACrashAndFailsAJob(t *testing.T) {
	args := []string{"--test-controls", "--data", t.TempDir(), "--config", harness.WriteConfig(t, "target: servicebus-premium\n")}
	b := serve(t, args...)
	harness.Output(t, b.command(t, "send", "new orders", "hello"))
	before, _, _ := outcome(t, b.command(t, "migrate", "report"))
	b.Kill(t)

	b = serve(t, args...)
	if after, stderr, status := outcome(t, b.command(t, "migrate", "report")); after != before || status != 1 ||
		!strings.Contains(after, `the destination "new orders"`) || !strings.Contains(stderr, "1 thing would break") {
		t.Errorf("status %d, %s\nbefore the crash:\n%s\nafter it:\n%s", status, stderr, before, after)
	}
	harness.Output(t, b.command(t, "test", "reset", "--yes"))
	if _, stderr, _ := outcome(t, b.command(t, "migrate", "report")); !strings.Contains(stderr, "1 thing would break") {
		t.Errorf("after a reset: %s", stderr)
	}
	for format, start := range map[string]string{"json": "{", "junit": "<?xml", "HTML": "<!doctype html>"} {
		if got := harness.Output(t, b.command(t, "migrate", "report", "--format", format, "--accept", "entity-name")); !strings.HasPrefix(got, start) {
			t.Errorf("%s starts with %.40q", format, got)
		}
	}
	for _, wrong := range []string{"--format=pdf", "--accept=nothing"} {
		if _, _, status := outcome(t, b.command(t, "migrate", "report", wrong)); status != 2 {
			t.Errorf("%s gave status %d", wrong, status)
		}
	}

	harness.Output(t, b.command(t, "migrate", "clear"))
	harness.Output(t, b.command(t, "send", "orders", "hello"))
	var report migrate.Report
	check(t, json.Unmarshal([]byte(harness.Output(t, b.command(t, "migrate", "report", "--json"))), &report))
	if len(report.Failed) > 0 || report.Traffic.Sent != 1 {
		t.Errorf("after clearing: %+v, %+v", report.Failed, report.Traffic)
	}
}

func TestATargetIsChosenByFlagVariableOrFile(t *testing.T) {
	cmd := harness.Command(t, "serve", "--listen", "127.0.0.1:0", "--memory", "--target", "servicebus-standard",
		"--config", harness.WriteConfig(t, "target: servicebus-premium\nqueues: [{name: declared}]\n"))
	cmd.Env = append(cmd.Env, "BUSBAR_ENFORCE=true")
	b := harness.Start(t, cmd)
	harness.Output(t, harness.Command(t, "send", "--url", b.URL(), "declared", "hello"))
	if _, stderr, status := outcome(t, harness.Command(t, "send", "--url", b.URL(), "orders", "hello")); status != 3 || !strings.Contains(stderr, "undeclared-entity") {
		t.Errorf("status %d: %s", status, stderr)
	}

	body := strings.NewReader(`{"text": "` + strings.Repeat("x", 256<<10) + `"}`)
	reply, err := http.Post("http://"+b.Addresses[0]+"/api/queues/declared/send", "application/json", body)
	check(t, err)
	if reply.Body.Close(); reply.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("a large message through the API got %s", reply.Status)
	}

	for flag, want := range map[string]string{"--enforce": "needs a target", "--target=azure": "servicebus-premium, servicebus-standard"} {
		if _, stderr, status := outcome(t, harness.Command(t, "serve", "--listen", "127.0.0.1:0", "--memory", flag)); status == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s gave status %d: %s", flag, status, stderr)
		}
	}
	if _, stderr, status := outcome(t, serve(t, "--memory").command(t, "migrate", "report")); status != 3 || !strings.Contains(stderr, "--target") {
		t.Errorf("without a target, status %d: %s", status, stderr)
	}
}

func TestATemplateIsForTheTargetsTier(t *testing.T) {
	for target, sku := range map[string]string{"servicebus-premium": "Premium", "servicebus-standard": "Standard"} {
		template := harness.Output(t, serve(t, "--memory", "--target", target).command(t, "migrate", "export", "--format", "bicep"))
		if !strings.Contains(template, "param sku string = '"+sku+"'") {
			t.Errorf("under %s:\n%s", target, template)
		}
	}
}
