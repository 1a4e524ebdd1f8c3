package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

type emsBridge struct {
	from destination
	route
}

var (
	bridgeHeader = regexp.MustCompile(`^(?i)\[\s*(queue|topic)\s*:\s*"?(.*?)"?\s*\]\s*(#.*)?$`)
	kindsByName  = map[string]core.Kind{"queue": core.KindQueue, "topic": core.KindTopic}
)

func (e *ems) readBridges(f File) {
	var from destination
	e.eachLine([]File{f}, func(line string, at place) {
		if line[0] == '[' {
			if from = (destination{}); !bridgeHeader.MatchString(line) {
				e.Add(leftOut, at, "a heading that is not [queue:NAME] or [topic:NAME]")
				return
			}
			parts := bridgeHeader.FindStringSubmatch(line)
			from = destination{kindsByName[strings.ToLower(parts[1])], parts[2]}
			return
		}
		fields := e.fields(line, at)
		if len(fields) == 0 {
			return
		}
		kind, known := kindsByName[strings.ToLower(fields[0].name)]
		r := route{to: destination{kind, fields[0].value}, at: at}
		if len(fields) == 2 && strings.EqualFold(fields[1].name, "selector") {
			r.selector, fields = strings.TrimSpace(fields[1].value), fields[:1]
		}
		if !known || len(fields) > 1 || from.name == "" || r.to.name == "" || emsWildcards.isPattern(r.to.name) {
			e.Add(leftOut, at, `a line that is not queue=NAME or topic=NAME, perhaps with selector="...", under a heading`)
			return
		}
		e.bridges = append(e.bridges, emsBridge{from, r})
	})
}

func (e *ems) mapBridges() {
	sources, seen := patterns[struct{}]{wildcards: emsWildcards}, map[destination]bool{}
	for _, b := range e.bridges {
		if b.from.kind == core.KindTopic && !seen[b.from] {
			seen[b.from] = true
			sources.add(b.from.name, b.at, struct{}{})
		}
	}
	for _, b := range e.bridges {
		what := fmt.Sprintf("the bridge from %.300q to %.300q", b.from.name, b.to.name)
		switch {
		case b.from.kind == core.KindQueue:
			e.Add(leftOut, b.at, cannotCopyQueue, what)
		case b.to.kind == core.KindTopic && len(sources.matching(b.to.name)) > 0:
			e.Add(leftOut, b.at, "%s: its target has bridges too, over which Busbar would pass the copies on and EMS does not", what)
		default:
			// Busbar's > also stands for no word.
			words := strings.Split(b.from.name, ".")
			if last := len(words) - 1; last > 0 && words[last] == ">" {
				words = slices.Insert(words, last, "*")
			}
			e.copyTo(strings.Join(words, "."), b.route)
		}
	}
}
