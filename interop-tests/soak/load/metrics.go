//go:build linux

package load

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Get returns a page of a broker's.
func Get(ctx context.Context, address, path string) (string, error) {
	return Call(ctx, http.MethodGet, address, path, "")
}

// Call makes a request with a body of JSON, and returns the answer if it is a success.
func Call(ctx context.Context, method, address, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, strings.TrimSpace(string(text)))
	}
	return string(text), err
}

// SumMetrics adds up all series of the named metrics, each of which must be there.
func SumMetrics(ctx context.Context, address string, names ...string) (sum int64, err error) {
	text, err := Get(ctx, address, "/metrics")
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		found := false
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
				value, err := strconv.ParseInt(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 10, 64)
				if err != nil {
					return 0, err
				}
				sum, found = sum+value, true
			}
		}
		if !found {
			return 0, fmt.Errorf("the broker has no metric %s", name)
		}
	}
	return sum, nil
}

// awaitEmpty wants to see nothing twice in a row, as a scrape can miss a message that is moving between two queues.
func (l *Load) awaitEmpty(ctx context.Context) error {
	var obstacle error
	for turn, empty := 0, 0; empty < 2; turn++ {
		if sleep(ctx, retryPause); ctx.Err() != nil {
			return fmt.Errorf("the consumers did not empty the broker: %w", obstacle)
		}
		step, cancel := context.WithTimeout(context.Background(), l.options.Timeout)
		held, err := SumMetrics(step, l.options.Addresses[turn%len(l.options.Addresses)], "busbar_entity_messages_active",
			"busbar_entity_messages_locked", "busbar_entity_messages_scheduled", "busbar_entity_dead_letters")
		cancel()
		switch {
		case err != nil:
			obstacle = err
		case held > 0:
			obstacle, empty = fmt.Errorf("it holds %d messages", held), 0
		default:
			empty++
		}
	}
	return nil
}
