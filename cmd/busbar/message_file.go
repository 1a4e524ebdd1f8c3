package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/busbar-mq/busbar/migrate/traffic"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

// Writing and reading the message files of dump, record, replay and compare.

// lineCounter passes a message file on, and shows how far it has come.
type lineCounter struct {
	to  io.Writer
	bar *progress
	// written counts bytes, and whole those up to the end of the last line.
	written, whole int64
}

func (l *lineCounter) Write(data []byte) (int, error) {
	n, err := l.to.Write(data)
	if last := bytes.LastIndexByte(data[:n], '\n'); last >= 0 {
		l.whole = l.written + int64(last) + 1
		l.bar.set(l.bar.done + int64(bytes.Count(data[:n], []byte("\n"))))
	}
	l.written += int64(n)
	return n, err
}

// dropPartialLine takes back a line that broke off, unless it has gone to standard output.
func (l *lineCounter) dropPartialLine() error {
	if file, ok := l.to.(*os.File); ok && file != os.Stdout {
		return file.Truncate(l.whole)
	}
	return nil
}

// saveMessages writes the command's file, and says how many messages it has.
func (c *call) saveMessages(write func(*lineCounter) error) error {
	name, bar := c.args[0], newProgress(c.cmd, countOfMessages)
	if name == "-" && isTerminal(c.cmd.OutOrStdout()) {
		bar.out = nil
	}
	err := c.save(name, func(to io.Writer) error { return write(&lineCounter{to: to, bar: bar}) })
	if bar.erase(); err != nil || name == "-" {
		return err
	}
	return c.result(object{"file": name, "messages": bar.done}, "saved %s to %s", countOfMessages(bar.done), name)
}

// copyMessages passes on a reply that is a message file.
func copyMessages(ctx context.Context, to *lineCounter, response *http.Response) error {
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != "application/jsonl" {
		return &api.Unreachable{Err: errors.New("the answer is not a message file; check --url")}
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		return fmt.Errorf("it broke off after %s: %w", countOfMessages(to.bar.done), interruptedOr(ctx, err))
	}
	return nil
}

// messageFile is one that is being read.
type messageFile struct {
	*os.File
	name string
	// size is 0 unless it is a plain file, which can be read again.
	size int64
}

func openMessageFile(name string) (*messageFile, error) {
	if name == "-" {
		return &messageFile{File: os.Stdin, name: "standard input"}, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, usagef("%w", err)
	}
	f := &messageFile{File: file, name: name}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		f.size = info.Size()
	}
	return f, nil
}

// reader starts at the beginning. It tells a writer, unless that is nil, of all that it reads.
func (f *messageFile) reader(watcher io.Writer) *traffic.Reader {
	var from io.Reader = f.File
	if f.size > 0 {
		from = io.NewSectionReader(f, 0, f.size)
	}
	if watcher != nil {
		from = io.TeeReader(from, watcher)
	}
	return traffic.NewReader(from, f.name)
}
