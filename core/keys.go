package core

// Rights is a set of things that a client may do.
type Rights uint8

// The rights. Whoever may manage may also send and listen.
const (
	RightSend Rights = 1 << iota
	RightListen
	RightManage
)

// Names returns the rights as files and the JSON API spell them.
func (r Rights) Names() (names []string) {
	for i, name := range []string{"send", "listen", "manage"} {
		if r&(RightSend<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Key is a shared access key.
type Key struct {
	Name      string `json:"name"`
	Primary   string `json:"primary"`
	Secondary string `json:"secondary,omitempty"`
	Rights    Rights `json:"rights"`
	// Created and Modified are in epoch milliseconds.
	Created  int64 `json:"created,omitempty"`
	Modified int64 `json:"modified,omitempty"`
}
