package migrate

import (
	"encoding/xml"
	"io"
)

// junitSuite has a test for each check. What breaks has failed, and what differs or was accepted is skipped.
type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     int         `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Time    int          `xml:"time,attr"`
	Failure *junitReason `xml:"failure"`
	Skipped *junitReason `xml:"skipped"`
}

type junitReason struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (r *Report) writeJUnit(w io.Writer) error {
	suite := junitSuite{Name: r.Target, Output: r.scope() + "\n\n" + peaksTitle + "\n" + r.peaksText() + "\n" + r.blindSpotsText()}
	add := func(name string, failure, skipped *junitReason) {
		suite.Cases = append(suite.Cases, junitCase{Class: r.Target, Name: name, Failure: failure, Skipped: skipped})
		if suite.Tests++; failure != nil {
			suite.Failures++
		} else if skipped != nil {
			suite.Skipped++
		}
	}
	if r.sawNothing() {
		add("traffic", &junitReason{Message: r.Verdict}, nil)
	}
	for _, f := range r.Failed {
		if reason := (&junitReason{f.label() + ": " + f.Title, f.text()}); f.Severity == Breaks && !f.Accepted {
			add(f.ID, reason, nil)
		} else {
			add(f.ID, nil, reason)
		}
	}
	for _, check := range r.Passed {
		add(check.ID, nil, nil)
	}
	encoded, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(encoded)+"\n")
	}
	return err
}
