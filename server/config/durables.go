package config

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
)

// Durable is a JMS subscriber's durable subscription, which collects messages before that subscriber first connects.
type Durable struct {
	jms.Durable
	Source string
}

// durableReader reads those of all topics, since JMS knows one by its name and client ID alone.
type durableReader struct{ firstLines map[[2]string]int }

func (r durableReader) read(n node) ([]Durable, error) {
	return list(n, func(item node) (d Durable, err error) {
		d.Source = item.source()
		err = item.mapping(keys{
			"name":      into(&d.Name, text),
			"client-id": into(&d.ClientID, text),
			"selector":  into(&d.Selector, selector),
			"shared":    into(&d.Shared, boolean),
			"no-local":  into(&d.NoLocal, boolean),
		}, "name")
		identity := [2]string{d.Name, d.ClientID}
		switch first, seen := r.firstLines[identity]; {
		case err != nil:
		case seen:
			err = item.errorf("the entry on line %d has the same name and client ID", first)
		case d.NoLocal && d.ClientID == "":
			err = item.errorf(`"no-local" needs a "client-id"`)
		case len(d.Spec("").Name) > core.MaxNameLength:
			err = item.errorf("the name and the client ID may have about %d bytes together", core.MaxNameLength)
		}
		r.firstLines[identity] = item.line
		return d, err
	})
}

func selector(n node) (string, error) {
	expression, err := filledText(n)
	if err != nil {
		return "", err
	}
	if _, err := jms.CompileSelector(expression); err != nil {
		return "", n.errorf("%w", err)
	}
	return expression, nil
}
