package migrate

import (
	"encoding/json"
	"encoding/xml"
	"reflect"
	"strings"
	"testing"

	goamqp "github.com/Azure/go-amqp"
)

func (r *rig) written(report *Report, format string) string {
	var text strings.Builder
	r.check(Formats[format](report, &text))
	return text.String()
}

func TestEachFormatHasTheWholeReportAndKeepsTextAsText(t *testing.T) {
	r := newRig(t, servicebusPremium, watching)
	r.check(r.connect().send("<script>]]>&\x1b[2J\n\t%s\u202e", "queue", &goamqp.Message{Header: &goamqp.MessageHeader{Priority: 9}, Value: "x"}))
	report := r.monitor.Report()
	for format := range Formats {
		got := r.written(report, format)
		for _, want := range []string{"QpidJMS at 127.0.0.1", "has priority 9", checkName.Effect, checkPriority.Advice, pageNames, "Message size", "XA and JTA", "%s"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q", format, want)
			}
		}
		if strings.ContainsAny(got, "\x1b\u202e") || strings.Contains(got, "%!") || (format == "html" || format == "junit") && strings.Contains(got, "<script") {
			t.Errorf("%s has a client's text as it came:\n%s", format, got)
		}
	}

	var again Report
	r.check(json.Unmarshal([]byte(r.written(report, "json")), &again))
	if !reflect.DeepEqual(again.Failed[0].Findings, report.Failed[0].Findings) || r.written(&again, "html") != r.written(report, "html") {
		t.Error("JSON loses a part of the report")
	}
	var suite junitSuite
	r.check(xml.Unmarshal([]byte(r.written(report, "junit")), &suite))
	if suite.Tests != len(servicebusPremium.Checks()) || suite.Failures != 1 || suite.Skipped != 1 || !strings.Contains(suite.Cases[0].Failure.Text, "<script>]]>&") {
		t.Errorf("the suite is %+v", suite)
	}
}

func TestOnlyWhatBreaksFailsAReport(t *testing.T) {
	r := newRig(t, servicebusPremium, watching)
	expect := func(report *Report, fails bool, verdict string) {
		t.Helper()
		if report.Fails != fails || report.Verdict != verdict || strings.Contains(r.written(report, "junit"), "<failure") != fails {
			t.Errorf("fails is %v: %s", report.Fails, report.Verdict)
		}
	}
	expect(r.monitor.Report(), true, "No client has connected, so nothing was checked.")
	p := r.connect()
	r.check(p.send("q", "queue", text("x")))
	expect(r.monitor.Report(), false, "Nothing in this traffic would break on Service Bus Premium.")
	r.check(p.send("q", "queue", &goamqp.Message{Header: &goamqp.MessageHeader{Priority: 9}, Value: "x"}))
	expect(r.monitor.Report(), false, "Nothing in this traffic would break on Service Bus Premium, and 1 thing would differ.")
	r.check(p.send("a b", "queue"))
	report := r.monitor.Report()
	expect(report, true, "1 thing would break on Service Bus Premium, and 1 thing would differ.")
	r.check(report.Accept("entity-name"))
	expect(report, false, "Nothing in this traffic would break on Service Bus Premium, and 1 thing would differ, apart from 1 accepted.")
	if err := report.Accept("entity-names"); err == nil {
		t.Error("a mistyped check was accepted")
	}
}
