package admin

import (
	"net/http"
	"slices"
	"time"
)

// A client must take each piece of a reply within the timeout.
const (
	writePiece   = 256 << 10
	writeTimeout = 30 * time.Second
)

// Patient returns w for a reply that may take any time, so long as the client keeps taking it.
func Patient(w http.ResponseWriter) http.ResponseWriter { return patientWriter{w} }

type patientWriter struct{ http.ResponseWriter }

func (p patientWriter) Unwrap() http.ResponseWriter { return p.ResponseWriter }

func (p patientWriter) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, writePiece) {
		// A writer that has no deadlines needs none moved.
		_ = http.NewResponseController(p.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
		n, err := p.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
