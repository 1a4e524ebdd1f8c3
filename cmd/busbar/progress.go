package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
)

const progressInterval = 100 * time.Millisecond

// progress is one line that is redrawn during long work, if it goes to a terminal.
type progress struct {
	out    io.Writer // nil if there is no terminal
	format func(int64) string

	done, total int64
	drawnAt     time.Time
	width       int
}

func newProgress(cmd *cobra.Command, format func(int64) string) *progress {
	p := &progress{format: format}
	if isTerminal(cmd.ErrOrStderr()) {
		p.out = cmd.ErrOrStderr()
	}
	return p
}

// Write counts bytes as done.
func (p *progress) Write(data []byte) (int, error) {
	p.set(p.done + int64(len(data)))
	return len(data), nil
}

func (p *progress) set(done int64) {
	if p.done = done; p.out == nil || time.Since(p.drawnAt) < progressInterval {
		return
	}
	text := p.format(done)
	if p.total > 0 {
		text = fmt.Sprintf("%3d%%  %s of %s", min(100, done*100/p.total), text, p.format(p.total))
	}
	p.drawnAt, p.width = time.Now(), max(p.width, len(text))
	fmt.Fprintf(p.out, "\r%-*s", p.width, text)
}

func (p *progress) erase() {
	if p.width > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.width, "")
	}
}
