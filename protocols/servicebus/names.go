package servicebus

import (
	"errors"
	"fmt"
	"path"
	"regexp"
)

// Service Bus's limits on names, in characters.
const (
	MaxPathLength = 260 // of a queue or topic
	maxNameLength = 50
)

var (
	nameForm = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$`)
	pathForm = regexp.MustCompile(`^[A-Za-z0-9]([\w./-]*[A-Za-z0-9])?$`)
)

// CheckPath says why the cloud would not make a queue or topic of that name.
func CheckPath(name string) error {
	if path.Clean(name) != name {
		return errors.New("a name in Service Bus has no part between slashes that is empty or only dots")
	}
	return checkForm(name, pathForm, MaxPathLength, "., -, _ and /")
}

// CheckName is CheckPath for a subscription, a rule or a key.
func CheckName(name string) error { return checkForm(name, nameForm, maxNameLength, "., - and _") }

func checkForm(name string, form *regexp.Regexp, maxLength int, punctuation string) error {
	switch {
	case !form.MatchString(name):
		return fmt.Errorf("a name in Service Bus starts and ends with an ASCII letter or a digit, and has besides only %s", punctuation)
	case len(name) > maxLength:
		return fmt.Errorf("such a name in Service Bus has at most %d characters", maxLength)
	}
	return nil
}
