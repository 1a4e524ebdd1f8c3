package sqlfilter

// These methods hold a text to limits without compiling it. With no limit set, they leave all to compiling.

// CheckSelector returns the error for a selector that is over the limits.
func (l Limits) CheckSelector(text string) error {
	text, language, _ := cutPrefixes(text)
	return l.check(language, text)
}

// CheckSQL returns the error for an SQL filter that is over the limits.
func (l Limits) CheckSQL(text string) error { return l.check(&sqlFilterSyntax, text) }

// CheckAction returns the error for an action that is over the limits.
func (l Limits) CheckAction(text string) error { return l.check(&sqlActionSyntax, text) }

func (l Limits) check(language *syntax, text string) error {
	if l == (Limits{}) {
		return nil
	}
	_, err := scan(language, text, l)
	return language.refusal(err)
}
