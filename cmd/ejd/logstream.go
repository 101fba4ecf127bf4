package main

import (
	"bytes"
	"context"
	"io"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

const (
	// seamSize is how much of what was printed is looked for in the kept output, to carry on from there.
	seamSize = 256
	// seamSearch is how far from the end of a shortened output the seam is looked for.
	seamSearch = 1 << 20
	// longestLine is how much of a marked line is held back for its end.
	longestLine = 64 << 10
	// readsAtOnce keeps a command that prints without pause from holding up the others for ever.
	readsAtOnce = 1024
)

// logStream is one attempt's output on its way to the screen: first as it is written, then what history has of the rest.
type logStream struct {
	screen display.Screen
	mark   string // begins each line; with one, only whole lines are printed
	raw    bool   // nothing is added, not even a last newline
	offset int64  // in all that the attempt wrote
	seam   []byte // the last bytes printed
	line   []byte
	text   io.WriteCloser
	closed bool
	broken error // the screen's
}

func newLogStream(screen display.Screen, mark string, raw bool) *logStream {
	return &logStream{screen: screen, mark: mark, raw: raw, text: screen.Stream()}
}

func (s *logStream) readLive(ctx context.Context, client *api.Client, source cluster.Source) (ended bool, err error) {
	for range readsAtOnce {
		chunk, err := client.Live(ctx, source, s.offset)
		if err != nil || len(chunk.Data) == 0 {
			return err == nil && chunk.Ended, err
		}
		s.offset = chunk.Next
		if _, err := s.Write(chunk.Data); err != nil {
			return false, err
		}
	}
	return false, nil
}

// readRest prints what follows the live output. If the middle was dropped, offsets in the two no longer agree.
func (s *logStream) readRest(ctx context.Context, client *api.Client, source cluster.Source) error {
	kept, err := client.Output(ctx, source, 0)
	if err != nil {
		return err
	}
	defer kept.Close()
	seam := make([]byte, len(s.seam))
	skipped, err := io.CopyN(io.Discard, kept, s.offset-int64(len(seam)))
	if err == nil {
		_, err = io.ReadFull(kept, seam)
	}
	if err == nil && bytes.Equal(seam, s.seam) {
		n, err := io.Copy(s, kept)
		s.offset += n
		return err
	}
	// The first half of a shortened output is its head, which has been printed.
	left, err := io.Copy(io.Discard, kept)
	if err != nil {
		return err
	}
	tail, err := client.Output(ctx, source, int(max(1, min(seamSearch, (skipped+left)/2))))
	if err != nil {
		return err
	}
	defer tail.Close()
	rest, err := io.ReadAll(tail)
	if err != nil {
		return err
	}
	if at := bytes.LastIndex(rest, s.seam); at >= 0 {
		rest = rest[at+len(s.seam):]
	} else {
		rest = append([]byte("\n[ejd: output came too fast to follow; this is its end]\n"), rest...)
	}
	_, err = s.Write(rest)
	return err
}

func (s *logStream) Write(data []byte) (int, error) {
	s.seam = append(s.seam, data[max(0, len(data)-seamSize):]...)
	s.seam = s.seam[max(0, len(s.seam)-seamSize):]
	if s.mark == "" {
		s.note(s.text.Write(data))
		return len(data), s.broken
	}
	for piece := range bytes.Lines(data) {
		if s.line = append(s.line, piece...); bytes.HasSuffix(piece, []byte("\n")) || len(s.line) > longestLine {
			s.flushLine()
		}
	}
	return len(data), s.broken
}

func (s *logStream) flushLine() {
	s.note(io.WriteString(s.screen, s.mark))
	s.note(s.text.Write(append(bytes.TrimSuffix(s.line, []byte("\n")), '\n')))
	s.line = s.line[:0]
}

func (s *logStream) note(_ int, err error) {
	if s.broken == nil {
		s.broken = err
	}
}

// Close ends the last line.
func (s *logStream) Close() error {
	if len(s.line) > 0 {
		s.flushLine()
	} else if !s.raw && len(s.seam) > 0 && !bytes.HasSuffix(s.seam, []byte("\n")) {
		s.note(io.WriteString(s.text, "\n"))
	}
	s.note(0, s.text.Close())
	*s = logStream{closed: true, broken: s.broken}
	return s.broken
}
