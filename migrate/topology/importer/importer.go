// Package importer reads the configuration of other brokers as a topology.
//
// Each format has a reader that knows its syntax, and a mapping that tells a builder what it means. What a mapping
// does not take is noted with its line, so that one that has never been heard of is reported too.
package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/busbar-mq/busbar/migrate/topology"
)

// File is one file to import.
type File struct {
	Name string
	Text []byte
}

func (f File) at(line int) place { return place{File: f.Name, Line: line} }

// Options say how to read.
type Options struct {
	// Format is that of all the files, or "" to go by their looks.
	Format string
	// Values are those of a template's parameters, or of the ${placeholders} in XML.
	Values map[string]string
}

type place = topology.Place

const leftOut, changed, assumed, ignored = topology.LeftOut, topology.Changed, topology.Assumed, topology.Ignored

var formats = map[string]func(*builder, []File) error{
	"activemq": importActiveMQ, "artemis": importArtemis, "mqsc": importMQSC, "ems": importEMS, "arm": importARM,
}

// CheckFormat refuses what Options.Format cannot be.
func CheckFormat(format string) error {
	if format != "" && formats[format] == nil {
		return fmt.Errorf("there is no format %.40q; write one of %s", format, strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
	}
	return nil
}

// Import reads the files of one broker. An error is a file that cannot be read at all, and has its line.
// The topology may have names that Busbar refuses, and forwards to nowhere: a topology.Writer sees to those.
func Import(given []File, o Options, notes *topology.Notes) (*topology.Topology, error) {
	files, format := make([]File, len(given)), o.Format
	for i, f := range given {
		text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), f.Text)
		if err != nil {
			return nil, f.at(1).Errorf("%w", err)
		}
		if bytes.IndexByte(text, 0) >= 0 {
			return nil, f.at(1).Errorf("this is not text in UTF-8, or in UTF-16 with a byte-order mark")
		}
		files[i] = File{f.Name, bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))}
		if looks := formatOf(files[i]); o.Format == "" {
			if format = cmp.Or(format, looks); looks != format {
				return nil, fmt.Errorf("%s looks like %s and %s like %s; import one broker at a time", given[0].Name, format, f.Name, looks)
			}
		}
	}
	if formats[format] == nil {
		return nil, cmp.Or(CheckFormat(format), fmt.Errorf("there is no file to import"))
	}
	b := newBuilder(notes, o.Values)
	if err := formats[format](b, files); err != nil {
		return nil, err
	}
	return b.finish(), nil
}

func formatOf(f File) string {
	text, extension := bytes.TrimSpace(f.Text), strings.ToLower(filepath.Ext(f.Name))
	switch {
	case extension == ".xml" || bytes.HasPrefix(text, []byte("<")):
		if isArtemis(f) {
			return "artemis"
		}
		return "activemq"
	case extension == ".json" || extension == ".bicep" || bytes.HasPrefix(text, []byte("{")):
		return "arm"
	case extension == ".conf":
		return "ems"
	}
	return "mqsc"
}

// lines yields each line with its number, without the line end.
func (f File) lines(yield func(int, string) bool) {
	number := 0
	for line := range bytes.Lines(f.Text) {
		if number++; !yield(number, string(bytes.TrimSuffix(line, []byte("\n")))) {
			return
		}
	}
}

// set returns the words of a text as a set.
func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}
