package importer_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/migrate/topology/importer"
	"github.com/busbar-mq/busbar/server"
	"github.com/busbar-mq/busbar/server/config"
)

var (
	update  = flag.Bool("update", false, "write the expected results anew")
	formats = []string{"activemq", "artemis", "mqsc", "ems", "arm"}
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t testing.TB, format string) (files []importer.File) {
	entries, err := os.ReadDir(filepath.Join("testdata", format))
	check(t, err)
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join("testdata", format, entry.Name()))
		check(t, err)
		files = append(files, importer.File{Name: entry.Name(), Text: text})
	}
	return files
}

// transcript returns the YAML, which a broker must start with, and then the notes as comments.
func transcript(t testing.TB, o importer.Options, files ...importer.File) (string, error) {
	t.Helper()
	notes := new(topology.Notes)
	imported, err := importer.Import(files, o, notes)
	if err != nil {
		return "", err
	}
	result := imported.Write(config.WriteYAML, notes)
	c, err := config.Parse("imported.yaml", []byte(result.Text))
	if err == nil {
		err = server.Check(server.Options{Config: c})
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, result.Text)
	}
	for _, note := range result.Notes {
		result.Text += fmt.Sprintf("# %v %s: %s\n", note.Places, note.Level, note.Text)
	}
	return result.Text, nil
}

func TestSamples(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for _, format := range formats {
		t.Run(format, func(t *testing.T) {
			got, err := transcript(t, importer.Options{}, sample(t, format)...)
			check(t, err)
			expected := filepath.Join("testdata", format+".yaml")
			if *update {
				check(t, os.WriteFile(expected, []byte(got), 0o644))
			}
			want, err := os.ReadFile(expected)
			if check(t, err); got != string(want) || strings.Contains(strings.ToLower(got), "hunter2") {
				t.Errorf("got:\n%s", got)
			}
			files := sample(t, format)
			for i, f := range files {
				files[i].Text, err = utf16.NewEncoder().Bytes([]byte(strings.ReplaceAll(string(f.Text), "\n", " \r\n")))
				check(t, err)
			}
			if windows, err := transcript(t, importer.Options{}, files...); windows != got {
				t.Errorf("as Windows saves it: %v\n%s", err, windows)
			}
		})
	}
}

func file(name, text string) importer.File { return importer.File{Name: name, Text: []byte(text)} }

func TestValuesFromTheCommandLine(t *testing.T) {
	for format, c := range map[string]struct {
		values map[string]string
		want   []string
	}{
		"activemq": {map[string]string{"region": "eu"}, []string{"name: eu.returns"}},
		"artemis":  {map[string]string{"delay": "7"}, []string{"redelivery-delay: 7ms"}},
		"arm":      {map[string]string{"Stage": "1", "regions": `["asia"]`, "namespace": "n"}, []string{"name: orders/1", "name: asia", "name: debug", `namespace: "n"`}},
	} {
		got, err := transcript(t, importer.Options{Values: c.values}, sample(t, format)...)
		if check(t, err); slices.ContainsFunc(c.want, func(want string) bool { return !strings.Contains(got, want) }) {
			t.Errorf("want %q in:\n%s", c.want, got)
		}
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	bomb := `{"variables": {"v0": "0123456789"`
	for i := range 60 {
		bomb += fmt.Sprintf(`, "v%d": "[concat(variables('v%d'), variables('v%[2]d'))]"`, i+1, i)
	}
	for want, files := range map[string][]importer.File{
		"a.xml:2: not valid XML":              {file("a.xml", "<beans>\n<broker></beans>")},
		"a.xml:1: not valid XML: invalid cha": {file("a.xml", `<!DOCTYPE b [<!ENTITY e "x">]><broker name="&e;"/>`)},
		"a.xml:1: found neither":              {file("a.xml", "<project/>")},
		"nested more than 200":                {file("a.xml", strings.Repeat("<a>", 1000))},
		"a.json:3: not valid JSON":            {file("a.json", "{\"a\": \"x\ny\",\n\"b\" 1}")},
		"a.json:1: values are nested":         {file("a.json", strings.Repeat("[", 1000))},
		"name their template too":             {file("a.json", `{"parameters": {}}`)},
		"a.json: the template expands":        {file("a.json", bomb+`}, "resources": [{"name": "[variables('v60')]"}]}`)},
		`"bicep build"`:                       {file("main.bicep", "param a string")},
		"a.txt:2: found no MQSC":              {file("a.txt", "\nDear reader")},
		"a.mqsc:1: this is not text":          {file("a.mqsc", "D\x00E\x00F\x00")},
		"the name must say":                   {file("tibemsd.conf", "")},
		"one broker at a time":                {file("queues.conf", "a"), file("a.mqsc", "DEF QL(A)")},
	} {
		if _, err := transcript(t, importer.Options{}, files...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASubscriptionDoesNotOutliveItsRule(t *testing.T) {
	for _, rule := range []string{`"type": "rule", "name": "r"`, `"type": "rules", "name": "[guid()]"`, `"type": "rules", "name": "r"`} {
		got, err := transcript(t, importer.Options{}, file("a.json",
			`{"resources": [{"type": "Microsoft.ServiceBus/namespaces/topics/subscriptions", "name": "n/t/s", "resources": [{`+rule+`}]}]}`))
		if check(t, err); strings.Contains(got, "subscriptions:") || !strings.Contains(got, `left out: subscription "s"`) {
			t.Errorf("%s gives:\n%s", rule, got)
		}
	}
}

func TestASubscriptionThatForwardsToAVirtualTopicsQueueIsKept(t *testing.T) {
	got, err := transcript(t, importer.Options{}, file("a.json", `{"resources": [
		{"type": "Microsoft.ServiceBus/namespaces/queues", "name": "n/Consumer.A.VirtualTopic.X"},
		{"type": "Microsoft.ServiceBus/namespaces/topics/subscriptions", "name": "n/VirtualTopic.X/s", "properties": {"forwardTo": "Consumer.A.VirtualTopic.X"}}]}`))
	if check(t, err); !strings.Contains(got, "forward-to:") {
		t.Errorf("got:\n%s", got)
	}
}

func TestANameThatIsNotUTF8IsLeftOut(t *testing.T) {
	got, err := transcript(t, importer.Options{}, file("durables.conf", "t d clientid=caf\xe9"), file("queues.conf", "caf\xe9"))
	if check(t, err); strings.Count(got, "is not UTF-8") != 2 {
		t.Error(got)
	}
}

// fuzz holds that whatever is imported loads.
func fuzz(f *testing.F, format string, seeds ...string) {
	files := sample(f, format)
	for i, each := range files {
		f.Add(uint8(i), each.Text)
	}
	for _, seed := range seeds {
		f.Add(uint8(0), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, which uint8, text []byte) {
		changed := slices.Clone(files)
		changed[int(which)%len(files)].Text = text
		if _, err := transcript(t, importer.Options{Format: format}, changed...); err != nil && strings.Contains(err.Error(), "%!") {
			t.Error(err)
		}
	})
}

func FuzzActiveMQ(f *testing.F) {
	fuzz(f, "activemq", `<broker><destinations><queue name="a,topic://a?b"/></destinations></broker>`)
}

func FuzzArtemis(f *testing.F) {
	fuzz(f, "artemis", `<core><wildcard-addresses><delimiter>/</delimiter></wildcard-addresses><queues><queue name="a"><address>a/#</address></queue></queues></core>`)
}
func FuzzMQSC(f *testing.F) { fuzz(f, "mqsc", "DEF QL(A) BOTHRESH(1) BOQNAME(a)") }
func FuzzEMS(f *testing.F)  { fuzz(f, "ems", "[topic:caf\xe9]\nqueue=a") }
func FuzzARM(f *testing.F) {
	fuzz(f, "arm", `{"resources": [{"type": "Microsoft.ServiceBus/namespaces/queues", "name": "[concat('n/', take('abc', 2))]"}]}`)
}
