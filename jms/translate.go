package jms

import (
	"errors"
	"fmt"
	"strings"

	"github.com/busbar-mq/busbar/sqlfilter"
)

// systemProperties are the headers that Service Bus filters can read too.
var systemProperties = map[string]string{
	"JMSType": "Label", "JMSMessageID": "MessageId", "JMSCorrelationID": "CorrelationId", "JMSXGroupID": "SessionId",
}

// TranslateSelector returns the Service Bus SQL filter that picks the same messages as a selector, or says why there is none.
func TranslateSelector(text string) (sqlfilter.Translation, error) {
	readsID := false
	translation, err := sqlfilter.TranslateSelector(text, func(name string) (string, error) {
		if selectorHeaders[name] != nil && systemProperties[name] == "" {
			return "", fmt.Errorf("a filter cannot read %s", name)
		}
		readsID = readsID || name == "JMSMessageID" || name == "JMSCorrelationID"
		return systemProperties[name], nil
	})
	if err != nil || !readsID {
		return translation, err
	}
	if strings.Contains(text, "ID:AMQP") {
		return sqlfilter.Translation{}, errors.New("it has an ID with one of Qpid JMS's ID:AMQP_ tags, which a filter does not see")
	}
	translation.Assumes = append(translation.Assumes, "IDs are strings to which Qpid JMS gives no ID:AMQP_ tag")
	return translation, nil
}
